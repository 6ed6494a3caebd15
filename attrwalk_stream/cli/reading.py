"""Commands that ask a store something."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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
from attrwalk_stream.drafts import require_place_for
from attrwalk_stream.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

PAIRS_FOR_THE_WRITER = 50_000
"""More would hold ingest up, and are scored on a copy of the store."""
EXPORTS = {
    "attributes": "FROM node_attributes",
    "roles": "FROM node_roles",
    "embeddings": """
        SELECT * EXCLUDE (role, place) FROM (SELECT *, row_number() OVER () AS place FROM node_roles)
        JOIN role_vectors USING (role) ORDER BY place
    """,
    "edges": "FROM edges",
    "dead-letters": "FROM dead_letters",
}


def _query(store: str | None, query: str) -> pa.Table:
    """The query runs in this process, so however long it takes, a writer only lends its tables."""
    from attrwalk_stream.store.access import directly_or_by_asking
    from attrwalk_stream.store.database import Store
    from attrwalk_stream.store.query import run_query

    def directly() -> pa.Table | dict[str, pa.Table]:
        with Store(store_folder(store), writing=False) as opened:
            if opened.head.checkpointed == opened.head.events:
                return run_query(opened, query, {})
            from attrwalk_stream.engine import Engine  # the last run was killed, so its tables are behind its log

            return Engine(opened, {}).perform("tables", {"query": query})

    found = directly_or_by_asking(directly, "tables", query=query)
    if not isinstance(found, dict):
        return found
    with Store(None, writing=False) as empty:
        empty.connection.execute(
            "DROP VIEW dead_letters; DROP SCHEMA internal CASCADE"
        )  # or they would answer, wrongly
        return run_query(empty, query, found)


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
        The node's kind, where nodes of several kinds have this id. With --bipartite: src or dst.
    new_only
        Leave out the nodes that it already has a live link to.
    explain
        Give each result's main reasons.
    every_node
        The best k of every node, or of every one of a --kind, in place of one node's.
    """
    import pyarrow as pa

    from attrwalk_stream.engine import NEWCOMER, Engine
    from attrwalk_stream.operations import perform

    if every_node == (node is not None):
        raise InputError("give either a node or --all")
    require_place_for(output, ".csv", ".parquet")
    if node is None:
        engine = Engine.open(store_folder(store), read_only=True)
        best = engine.recommend_all(k, kind=kind, new_only=new_only, explain=explain)
    else:
        table, is_known = perform(
            store_folder(store), "recommend", node=node, kind=kind, wish=[min(k, 2**31), new_only, explain]
        )
        best = table.to_pandas()
        if not is_known:
            log.warning(NEWCOMER, node)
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
    from attrwalk_stream.engine import Engine
    from attrwalk_stream.operations import perform
    from attrwalk_stream.settings import PairSettings, configured, settings_for_store
    from attrwalk_stream.sources.pair_files import read_pairs

    folder, given = configured({"store": store} | flags(reading))
    raw, place = read_pairs(pairs, settings_for_store(given, {}, PairSettings), flags(reading))
    if len(raw) > PAIRS_FOR_THE_WRITER:
        scores, strangers = Engine.open(folder, read_only=True).perform("score", {"pairs": raw, "place": place})
    else:
        scores, strangers = perform(folder, "score", pairs=raw, place=place)
    if strangers:
        log.warning("Ids without events, such as %r, are scored as newcomers: %d", strangers[0], len(strangers))
    shown = [name for name in ("src_kind", "dst_kind", "ts") if raw[name].null_count < len(raw)]
    deliver(raw.select(["src", "dst", *shown]).append_column("score", scores["score"]), output, as_json)


def export(
    what: Literal["attributes", "roles", "embeddings", "edges", "dead-letters", "model"],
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
        The table. Or the model, as an .npz file for --model on another network.
    """
    if what != "model":
        deliver(_query(store, EXPORTS[what]), output, as_json)
        return
    from attrwalk_stream.engine import Engine

    if output is None:
        raise InputError("say where to save the model, as in -o model.npz")
    require_place_for(output, ".npz")
    Engine.open(store_folder(store), read_only=True).save_model(output)


def sql(query: str, /, *, store: StoreOption = None, output: OutputOption = None, as_json: JsonOption = False) -> None:
    """Run a read-only DuckDB query.

    Example: `attrwalk sql "SELECT node, orbit_3 FROM node_attributes ORDER BY 2 DESC LIMIT 5"`

    Parameters
    ----------
    query
        One SELECT over node_attributes, node_roles, role_vectors, edges, live_accuracy and dead_letters.
    """
    deliver(_query(store, query), output, as_json)
