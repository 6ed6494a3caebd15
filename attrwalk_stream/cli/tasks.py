"""Commands that work on a whole graph: a file, or a store."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from attrwalk_stream.cli.graph_options import GraphArgument, GraphOptions, Kinds, NodesOption, graph_or_store
from attrwalk_stream.cli.options import (
    Checking,
    Flag,
    JsonOption,
    OutputOption,
    RayOption,
    Reading,
    Shaping,
    StoreOption,
    flags,
)
from attrwalk_stream.cli.output import deliver
from attrwalk_stream.errors import InputError
from attrwalk_stream.system.atomic_write import require_place_for

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

TABLES, WORD2VEC = (".csv", ".parquet"), (".txt", ".vec", ".emb")
EVENTS_ON_A_TERMINAL = 3
HowMany = Annotated[int, Parameter(name="-k", help="How many to show.")]
AnomalyType = Literal["event", "weight", "cycle", "pass-through", "scatter-gather", "role-change", "misfit"]
USUAL = GraphOptions()


def _deliver(frame: pd.DataFrame, output: Path | None, as_json: bool) -> None:
    import pyarrow as pa

    deliver(pa.Table.from_pandas(frame, preserve_index=False), output, as_json)


def embed(
    graph: GraphArgument = None,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    nodes: NodesOption = None,
    save_model: Path | None = None,
    ray: RayOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    options: GraphOptions = USUAL,
) -> None:
    """Fit roles to a graph, and give each node's vector.

    Example: `attrwalk embed flights.csv -o vectors.parquet --save-model flights.npz`

    Parameters
    ----------
    output
        Write .csv, .parquet, or word2vec's text format as .txt, .vec or .emb.
    save_model
        Save φ and the role vectors to this .npz file, for --model on any other graph.
    """
    from attrwalk_stream.cli.export import write_word2vec

    require_place_for(output, *TABLES, *WORD2VEC)
    require_place_for(save_model, ".npz")
    model, network = options.estimator(), options.network(graph_or_store(graph, store), nodes)
    vectors = model.transform(network) if options.model else model.fit_transform(network)
    log.info("%s nodes; the model has %s roles", f"{len(vectors):,}", f"{len(model.role_vectors_):,}")
    if save_model:
        model.save(save_model)
        log.info("Saved the model to %s", save_model)
    if output and output.suffix.lower() in WORD2VEC:
        write_word2vec(vectors, output)
    else:
        _deliver(vectors.reset_index()[[*vectors.index.names[::-1], *vectors.columns]], output, as_json)


def roles(
    graph: GraphArgument = None,
    /,
    *,
    members: Flag = False,
    nodes: NodesOption = None,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    options: GraphOptions = USUAL,
) -> None:
    """Describe each role: its size, its members' traits, and the roles that it links to and turns into.

    Example: `attrwalk roles flights.csv --max-roles 8`

    Parameters
    ----------
    members
        Give each node's role instead.
    """
    from attrwalk_stream import tasks
    from attrwalk_stream.analysis.node_profiles import profiles_of

    require_place_for(output, *TABLES)
    source, model = options.source(graph, store, nodes)
    if members:
        profiles = profiles_of(source, model)
        _deliver(profiles.names(slice(None)).assign(role=profiles.roles), output, as_json)
    else:
        _deliver(tasks.roles(source, model=model), output, as_json)


def similar(
    node: str,
    graph: GraphArgument = None,
    /,
    *,
    k: HowMany = 10,
    kind: str | None = None,
    nodes: NodesOption = None,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    options: GraphOptions = USUAL,
) -> None:
    """Show the nodes that are most similar to a given node.

    Example: `attrwalk similar alice --store messages`

    Parameters
    ----------
    node
        The node's id.
    kind
        The node's kind, where nodes of several kinds have this id.
    """
    from attrwalk_stream import tasks

    require_place_for(output, *TABLES)
    if graph and not graph.exists() and Path(node).is_file():
        raise InputError(f"the node comes first: attrwalk similar {graph} {node}")
    source, model = options.source(graph, store, nodes)
    _deliver(tasks.similar(source, node, k, kind=kind, model=model), output, as_json)


def classify(
    graph: GraphArgument = None,
    /,
    *,
    labels: Path,
    target: Path | None = None,
    nodes: NodesOption = None,
    target_nodes: Path | None = None,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    options: GraphOptions = USUAL,
) -> None:
    """Label nodes from a few labelled ones.

    Example: `attrwalk classify brazil.csv --labels brazil-labels.csv --target europe.csv`

    Parameters
    ----------
    labels
        A table of some of the graph's nodes, each with its label. Given confirmed cases alone, the others are ranked.
    target
        Label the nodes of this file or store instead: another network, or the same one later.
    target_nodes
        The same as --nodes, for the target.
    """
    from attrwalk_stream import tasks

    require_place_for(output, *TABLES)
    if target_nodes and not target:
        raise InputError("--target-nodes needs --target")
    source, model = options.source(graph, store, nodes)
    asked = options.network(target, target_nodes) if target else None
    _deliver(
        tasks.classify(source, labels, asked, model=model, encoding=options.settings.get("encoding")), output, as_json
    )


def match(
    first: Path,
    second: Path,
    /,
    *,
    nodes: NodesOption = None,
    target_nodes: Path | None = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    reading: Reading | None = None,
    checking: Checking | None = None,
    kinds: Kinds | None = None,
) -> None:
    """Align the nodes of two graphs one to one, without reading their ids.

    Example: `attrwalk match before.csv anonymised.csv -o pairs.csv`

    Parameters
    ----------
    first
        A graph file, or a store's folder.
    second
        The graph file or store to align it with.
    target_nodes
        The same as --nodes, for the second.
    """
    from attrwalk_stream import tasks

    require_place_for(output, *TABLES)
    read = GraphOptions(reading=reading, checking=checking, kinds=kinds).network
    _deliver(tasks.match(read(first, nodes), read(second, target_nodes)), output, as_json)


def compare(
    *graphs: Path,
    every: str | None = None,
    vectors: Flag = False,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    options: GraphOptions = USUAL,
) -> None:
    """Show the similarity, from 0 to 1, between graphs or between the time windows of one stream.

    Example: `attrwalk compare messages.csv --every 7d`

    Parameters
    ----------
    graphs
        Graph files, or stores' folders.
    every
        Compare periods of this length, of one file or the store's log.
    vectors
        Give each graph's vector instead.
    """
    from attrwalk_stream import tasks
    from attrwalk_stream.static.inputs import network_of_events

    require_place_for(output, *TABLES)
    if (len(graphs) > 1) == bool(every) or (store and graphs):
        raise InputError("give two graphs or more, or else one file or --store with --every, such as --every 7d")
    if every:
        path = graph_or_store(graphs[0] if graphs else None, store)
        networks = tasks.windows(network_of_events(path, options.settings), every)
    else:
        names = [str(path) + "'" * graphs[:at].count(path) for at, path in enumerate(graphs)]
        networks = dict(zip(names, map(options.network, graphs), strict=True))
    if vectors:
        _deliver(tasks.graph_vectors(networks, model=options.estimator()).reset_index(), output, as_json)
        return
    pairs = tasks.compare(networks, model=options.estimator()).stack().rename("similarity").reset_index()
    place = {name: at for at, name in enumerate(networks)}
    _deliver(pairs[pairs["graph"].map(place) < pairs["other"].map(place)], output, as_json)


def anomalies(
    graph: GraphArgument = None,
    /,
    *,
    k: Annotated[int | None, Parameter(name="-k")] = None,
    only: Annotated[AnomalyType | None, Parameter(name="--type")] = None,
    last: str | None = None,
    threshold: float | None = None,
    budget: int | None = None,
    every_event: Annotated[bool, Parameter(name="--all", negative="")] = False,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    shaping: Shaping | None = None,
    reading: Reading | None = None,
    checking: Checking | None = None,
) -> None:
    """List accounts with bursts, outsized weights, cycles, passed-on money or odd roles, and the events behind each.

    Example: `attrwalk anomalies --store payments --last 1d --budget 20 -o today.csv`

    Parameters
    ----------
    k
        How many nodes to list for each type of anomaly. Default: 10.
    only
        List only this type of anomaly.
    last
        Keep to this period before the newest event, such as 1d.
    threshold
        Give one ranked list of the nodes that score at least this many bits. Default with --budget: 16.
    budget
        Give one ranked list of at most this many nodes.
    every_event
        Give every event with its score, in order.
    """
    from attrwalk_stream import tasks
    from attrwalk_stream.settings import configured

    require_place_for(output, *TABLES)
    options: dict[str, Any] = {
        "types": only,
        "last": last,
        "threshold": threshold,
        "budget": budget,
        "every_event": every_event,
    }
    found = tasks.anomalies(
        graph_or_store(graph, store), k, **options, **configured(flags(shaping, reading, checking))[1]
    )
    if "events" in found and not (output or as_json) and sys.stdout.isatty():  # only the last column is wrapped
        behind = found.pop("events").map(lambda events: "; ".join(events[-EVENTS_ON_A_TERMINAL:]))
        found["reason"] = [
            f"{why} [{events}]" if events else why for why, events in zip(found["reason"], behind, strict=True)
        ]
    _deliver(found, output, as_json)
