"""The `evaluate` command, which measures link prediction on held-out events or edges."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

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

log = logging.getLogger(__name__)


def evaluate(
    file: Path | None = None,
    /,
    *,
    store: str | None = None,
    protocol: Literal["temporal", "ranking", "static"] = "temporal",
    report: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    keep_report: Flag = False,
    online: Flag = False,
    seeds: int | None = None,
    split: Literal["test", "validation"] = "test",
    most_ranked: int | None = None,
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
    file
        Any file that `run` reads; for the static protocol, any that `embed` reads. Default: the store's event log.
    store
        The store whose log to evaluate. It is not changed.
    protocol
        temporal compares each event with one negative sample; ranking also ranks it among all destinations; static
        hides half of a graph's edges, as the role2vec papers do.
    report
        Write the report to this .html file.
    output
        Write every figure as .csv or .parquet, or the printed table as LaTeX, .tex.
    keep_report
        Keep the report in the store, where the dashboard shows it.
    online
        Keep learning during the test, as the live product does. Default: frozen.
    seeds
        How many seeds to run, to measure the spread. Default: 5, and 10 for static.
    split
        The split to evaluate. Choose settings on validation, never on test.
    most_ranked
        Rank a seeded sample of this many events, where there are more. Default: 25,000.
    save_model
        Save the first seed's model to this .npz file.
    prefect
        Run as a Prefect flow, with the verdict and figures as artifacts.
    operator
        For static: how two node vectors are combined into the pair's features. Default: mean.
    per_node
        For static: also evaluate DeepWalk, node2vec and LINE, which take far longer.
    """
    import pyarrow as pa

    from attrwalk_stream.cli.export import write_latex, write_table
    from attrwalk_stream.evaluation import summary
    from attrwalk_stream.settings import configured
    from attrwalk_stream.store.reports import next_report

    require_place_for(report, ".html", ".htm")
    require_place_for(output, ".csv", ".parquet", ".tex")
    require_place_for(save_model, ".npz")
    source, settings = graph_or_store(file, store), configured(flags(shaping, reading, checking))[1]
    options: dict[str, Any] = {"protocol": protocol, "online": online, "seeds": seeds, "split": split}
    options |= {"most_ranked": most_ranked, "model": model, **settings}
    options |= {"operator": operator, "per_node": per_node, "node_attributes": nodes and str(nodes), **flags(fitting)}
    options = {name: value for name, value in options.items() if value is not None}
    if keep_report and not source.is_dir():
        raise InputError("--keep-report is for a store; for a file, use --report FILE.html")
    if save_model and protocol == "static":
        raise InputError("the static protocol sees half of the graph; save a model with `attrwalk embed`")

    if prefect:
        from attrwalk_stream.orchestration.server import prefect_server

        with prefect_server():
            from attrwalk_stream.orchestration.evaluation_flow import evaluate_flow

            evaluation = evaluate_flow(str(source), None, options)
    else:
        from attrwalk_stream.evaluation import run

        evaluation = run.evaluate(source, **options)

    # Files first: printing into a pipe that has closed ends the command.
    for path in filter(None, [report, next_report(source) if keep_report else None]):
        evaluation.write_report(path)
        log.info("Wrote the report to %s", path)
    if output and output.suffix.lower() == ".tex":
        write_latex(summary.table(evaluation.data), output)
    elif output:
        write_table(pa.Table.from_pandas(evaluation.results), output)
    if save_model:
        evaluation.save_model(save_model)
        log.info("Saved the model to %s", save_model)
    if as_json:
        print_json(evaluation.data)
    else:
        print(*summary.sentences(evaluation.data), "", sep="\n")
        print_aligned(pa.Table.from_pylist(summary.table(evaluation.data)))
