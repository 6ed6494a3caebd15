"""An evaluation as a Prefect flow."""

from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from attrwalk_stream.evaluation import summary
from attrwalk_stream.evaluation.run import Evaluation, evaluate
from attrwalk_stream.orchestration.tasks import run_as_task


@flow(name="attrwalk-evaluate", persist_result=False)
def evaluate_flow(source: str, report: str | None = None, options: dict[str, Any] | None = None) -> Evaluation:
    """Evaluate link prediction on a file or a store's log. `options` are the keywords of `evaluate`."""
    evaluation = evaluate(source, run_task=run_as_task, **(options or {}))
    if report:
        evaluation.write_report(report)
    about = f"Protocol: {evaluation.data['protocol']}. Data fingerprint: {evaluation.data['data']['fingerprint']}."
    create_markdown_artifact("\n\n".join(summary.sentences(evaluation.data)), "attrwalk-verdict", about)
    create_table_artifact(summary.table(evaluation.data), "attrwalk-accuracy", about)
    return evaluation
