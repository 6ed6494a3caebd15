"""Commands that query a store."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from attrwalk_stream.cli.options import (
    Flag,
    JsonOption,
    OutputOption,
    RayOption,
    Reading,
    StoreOption,
    flags,
    store_folder,
)
from attrwalk_stream.cli.output import deliver, print_json, print_status
from attrwalk_stream.errors import InputError
from attrwalk_stream.system.atomic_write import require_place_for

log = logging.getLogger(__name__)

PAIRS_FOR_THE_WRITER = 50_000
"""Larger requests would stall ingest, so they are scored on a snapshot of the store."""


def status(*, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Show what a store holds.

    Example: `attrwalk status --store messages --json`
    """
    from attrwalk_stream.store.access import status_of

    (print_json if as_json else print_status)(status_of(store_folder(store)))


def recommend(
    node: str | None = None,
    /,
    *,
    k: Annotated[int, Parameter(name="-k")] = 10,
    kind: str | None = None,
    new_only: Flag = False,
    exclude: Annotated[list[str] | None, Parameter(consume_multiple=True, negative="")] = None,
    where: Annotated[list[str] | None, Parameter(consume_multiple=True, negative="")] = None,
    type: str | None = None,
    explain: Flag = False,
    every_node: Annotated[bool, Parameter(name="--all", negative="")] = False,
    ray: RayOption = None,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a node's likeliest next links.

    Example: `attrwalk recommend alice -k 5 --new-only --explain --store messages`

    Parameters
    ----------
    node
        The node's id.
    k
        How many to show.
    kind
        The node's kind, where nodes of several kinds have this id. With --bipartite: src or dst, or one of --kinds.
    new_only
        Leave out the nodes that it has linked to in the retained history, even if the link has expired or was deleted.
    exclude
        Leave out the nodes with these ids.
    where
        Keep only the nodes whose own attribute has a value, such as genre=Comedy. Of several values for one name,
        any will do; different names must all match.
    type
        Rank for an event of this type, such as purchase, where events have a `type`.
    explain
        Give each result's main reasons.
    every_node
        Show the best k for every node, or for every node of one --kind, instead of for a single node.
    """
    import pyarrow as pa

    from attrwalk_stream.engine import Engine
    from attrwalk_stream.queries.client import perform
    from attrwalk_stream.queries.conditions import parse_conditions
    from attrwalk_stream.queries.links import newcomer_warning

    if every_node == (node is not None):
        raise InputError("give either a node or --all")
    require_place_for(output, ".csv", ".parquet")
    options: dict[str, Any] = {"k": min(k, 2**31), "kind": kind, "new_only": new_only, "explain": explain}
    options |= {"exclude": exclude or [], "where": parse_conditions(where or []), "type": type}
    if node is None:
        best = Engine.open(store_folder(store), read_only=True).recommend_all(**options)
    else:
        answer = perform(store_folder(store), "recommend", node=node, **options)
        best = answer["results"].to_pandas()
        if not answer["known"]:
            log.warning(newcomer_warning(answer))
    if explain and not (as_json and output is None):
        best["reasons"] = best["reasons"].map("; ".join).astype(str)
    deliver(pa.Table.from_pandas(best), output, as_json)


def score(
    pairs: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    store: StoreOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    reading: Reading | None = None,
) -> None:
    """Score pairs: the higher, the likelier a next link.

    Example: `echo alice,bob | attrwalk score - --store messages`

    Parameters
    ----------
    pairs
        A file with src, dst and optionally ts, or - for standard input.
    """
    from attrwalk_stream.connectors.files.pairs import read_pairs
    from attrwalk_stream.queries.client import perform, perform_on_a_snapshot
    from attrwalk_stream.settings import configured, settings_for_store

    folder, given = configured({"store": store} | flags(reading))
    raw, place = read_pairs(pairs, settings_for_store(given, {}), flags(reading))
    ask = perform_on_a_snapshot if len(raw) > PAIRS_FOR_THE_WRITER else perform
    answer = ask(folder, "score_records", raw=raw, place=place, list_unknown=True)
    if strangers := answer["unknown"]:
        log.warning("Ids without events, such as %r, are scored as newcomers: %d", strangers[0], len(strangers))
    shown = [name for name in ("src_kind", "dst_kind", "ts") if raw[name].null_count < len(raw)]
    deliver(raw.select(["src", "dst", *shown]).append_column("score", answer["scores"]["score"]), output, as_json)


def export(
    what: Literal["attributes", "roles", "embeddings", "edges", "dead-letters", "events", "model"],
    /,
    *,
    output: OutputOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one of a store's tables to a CSV or Parquet file, or print it.

    Example: `attrwalk export embeddings -o vectors.parquet --store messages`

    Parameters
    ----------
    what
        What to export. `events` can also be written as .jsonl, and `run` reads them back. `model` writes an .npz file,
        for --model on another network.
    """
    from attrwalk_stream.queries.client import run_sql
    from attrwalk_stream.store.user_sql import EXPORTS

    if what == "events":
        from attrwalk_stream.cli.event_export import export_events

        export_events(store_folder(store), output, as_json)
    elif what == "model":
        from attrwalk_stream.engine import Engine

        if output is None:
            raise InputError("say where to save the model, as in -o model.npz")
        require_place_for(output, ".npz")
        Engine.open(store_folder(store), read_only=True).save_model(output)
    else:
        deliver(run_sql(store_folder(store), EXPORTS[what]), output, as_json)


def sql(query: str, /, *, store: StoreOption = None, output: OutputOption = None, as_json: JsonOption = False) -> None:
    """Run a read-only DuckDB query.

    Example: `attrwalk sql "SELECT node, orbit_3 FROM node_attributes ORDER BY 2 DESC LIMIT 5"`

    Parameters
    ----------
    query
        One SELECT over node_attributes, node_roles, role_vectors, node_offsets, edges, live_accuracy and dead_letters.
    """
    from attrwalk_stream.queries.client import run_sql

    deliver(run_sql(store_folder(store), query), output, as_json)
