"""The `evaluate` command, which measures link prediction on held-out events or edges."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from attrwalk_stream.cli.graph_options import Fitting, NodesOption, graph_or_store
from attrwalk_stream.cli.options import (
    Checking,
    Flag,
    JsonOption,
    ModelOption,
    RayOption,
    Reading,
    Shaping,
    Switch,
    flags,
)
from attrwalk_stream.cli.output import print_aligned, print_json
from attrwalk_stream.errors import InputError
from attrwalk_stream.system.atomic_write import require_place_for

if TYPE_CHECKING:
    from attrwalk_stream.evaluation.run import Evaluation

log = logging.getLogger(__name__)


def evaluate(
    *files: Path,
    store: str | None = None,
    protocol: Literal["temporal", "ranking", "recommendation", "static", "labels"] = "temporal",
    report: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    keep_report: Flag = False,
    online: Flag = False,
    seeds: int | None = None,
    split: Literal["test", "validation"] = "test",
    most_ranked: int | None = None,
    negatives: Path | None = None,
    label_delay: str | None = None,
    normal: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    inputs: str | None = None,
    k: Annotated[int | None, Parameter(name="-k")] = None,
    model: ModelOption = None,
    save_model: Path | None = None,
    prefect: bool = False,
    operator: Literal["mean", "hadamard", "l1", "l2"] | None = None,
    per_node: Switch = None,
    nodes: NodesOption = None,
    fitting: Fitting | None = None,
    ray: RayOption = None,
    as_json: JsonOption = False,
    shaping: Shaping | None = None,
    reading: Reading | None = None,
    checking: Checking | None = None,
) -> None:
    """Train on a stream's past, and measure how well its future is predicted.

    Example: `attrwalk evaluate messages.csv --report report.html`

    Parameters
    ----------
    files
        Any file that `run` reads; for the static protocol, any that `embed` reads. Several give one table. Default:
        the store's event log.
    store
        The store whose log to evaluate. It is not changed.
    protocol
        temporal compares each event with one negative sample; ranking also ranks it among all destinations;
        recommendation compares top-10 lists of new links with tuned baselines; static hides half of a graph's edges,
        as the role2vec papers do; labels trains on the confirmed cases that the column --label marks.
    report
        Write the report to this .html file.
    output
        Write every figure as .csv or .parquet, or the printed table as LaTeX, .tex.
    keep_report
        Keep the report in the store, where the dashboard shows it.
    online
        Keep learning during the test, as the live product does. Default: frozen.
    seeds
        How many seeds to run, to measure the spread. Default: 5; 1 for recommendation, 3 for labels, and 10 for static.
    split
        The split to evaluate. Choose settings on validation, never on test.
    most_ranked
        Rank a seeded sample of this many events, where there are more. Default: 25,000, and 2,000 for recommendation.
    negatives
        For ranking: the Temporal Graph Benchmark's .pkl file of fixed negatives. No code in it is run.
    label_delay
        For labels: how long after an event its label is known, such as 30d. Default: at once.
    normal
        For labels: the label of honest events, where labels are not 0 and 1. Any other is a case.
    inputs
        For labels: the event's own columns that the trees may read too, such as amount,fee. Default: none.
    k
        For labels: the length of the list whose precision is given. Default: 100.
    save_model
        Save the first seed's model to this .npz file.
    prefect
        Run as a Prefect flow, with the verdict and figures as artifacts.
    operator
        For static: how two node vectors are combined into the pair's features. Default: mean.
    per_node
        For static: also evaluate DeepWalk, node2vec and LINE, which take far longer.
    """
    import pandas as pd
    import pyarrow as pa

    from attrwalk_stream.cli.export import write_latex, write_table
    from attrwalk_stream.evaluation import summary
    from attrwalk_stream.formats.opening import files_of
    from attrwalk_stream.settings import configured
    from attrwalk_stream.store.reports import next_report

    require_place_for(report, ".html", ".htm")
    require_place_for(output, ".csv", ".parquet", ".tex")
    require_place_for(save_model, ".npz")
    sources = [graph_or_store(file, store) for file in dict.fromkeys(files)] or [graph_or_store(None, store)]
    several, settings = len(sources) > 1, configured(flags(shaping, reading, checking))[1]
    options: dict[str, Any] = {"protocol": protocol, "online": online, "seeds": seeds, "split": split}
    options |= {"most_ranked": most_ranked, "negatives": negatives, "model": model, **settings}
    options |= {"operator": operator, "per_node": per_node, "node_attributes": nodes and str(nodes), **flags(fitting)}
    options |= {"label_delay": label_delay, "normal": normal, "inputs": inputs, "k": k}
    options = {name: value for name, value in options.items() if value is not None}
    if several and (report or keep_report or save_model or negatives):
        raise InputError("--report, --keep-report, --save-model and --negatives are for one file at a time")
    if keep_report and not sources[0].is_dir():
        raise InputError("--keep-report is for a store; for a file, use --report FILE.html")
    if save_model and protocol == "static":
        raise InputError("the static protocol sees half of the graph; save a model with `attrwalk embed`")
    if save_model and protocol == "labels":
        raise InputError("the labels protocol keeps no model; train yours on the rows of `attrwalk features`")
    for source in sources[1:]:
        files_of(source)  # report a mistyped name before the long work on the earlier files

    names = [source.name for source in sources]
    names = names if len(set(names)) == len(names) else list(map(str, sources))
    evaluations = dict(zip(names, _evaluations(sources, options, prefect), strict=True))
    evaluation = next(iter(evaluations.values()))
    if several:
        table = summary.joint_table({name: one.data for name, one in evaluations.items()})
        results = pd.concat({name: one.results for name, one in evaluations.items()}, names=["data"])
        results = results.reset_index("data").reset_index(drop=True)
        sentences = [f"{name}: {line}" for name, one in evaluations.items() for line in summary.sentences(one.data)]
    else:
        table, results, sentences = (
            summary.table(evaluation.data),
            evaluation.results,
            summary.sentences(evaluation.data),
        )

    # Files first: printing into a pipe that has closed ends the command.
    for path in filter(None, [report, next_report(sources[0]) if keep_report else None]):
        evaluation.write_report(path)
        log.info("Wrote the report to %s", path)
    if output and output.suffix.lower() == ".tex":
        write_latex(table, output)
    elif output:
        write_table(pa.Table.from_pandas(results), output)
    if save_model:
        evaluation.save_model(save_model)
        log.info("Saved the model to %s", save_model)
    if as_json:
        print_json({name: one.data for name, one in evaluations.items()} if several else evaluation.data)
    else:
        print(*sentences, "", sep="\n")
        print_aligned(pa.Table.from_pylist(table))


def _evaluations(sources: list[Path], options: dict[str, Any], prefect: bool) -> list[Evaluation]:
    if prefect:
        from attrwalk_stream.orchestration.server import prefect_server

        with prefect_server():
            from attrwalk_stream.orchestration.evaluation_flow import evaluate_flow

            return [evaluate_flow(str(source), None, options) for source in sources]
    from attrwalk_stream.evaluation import run

    return [run.evaluate(source, **options) for source in sources]
