"""The `demo` command, which runs the whole product on a synthetic stream."""

from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from attrwalk_stream.cli.options import Flag, Listening
from attrwalk_stream.cli.output import print_aligned
from attrwalk_stream.cli.serving import USUAL_PORT
from attrwalk_stream.cli.writing import print_outcome, start

if TYPE_CHECKING:
    import pandas as pd

    from attrwalk_stream.engine import Engine

SETTINGS = {"max_roles": 10, "batch_size": 1_000}
"""Few roles, to fit a screen, and small batches, for the progress bar."""
REPLAYED_AT_ONCE, REPLAY_PAUSE_SECONDS = 100, 0.25
SHOWN_NODES = ("customer-7", "shop-3", "clerk-20")


def demo(
    *,
    store: str | None = None,
    seed: int = 0,
    no_prefect: Flag = False,
    serve: Flag = False,
    listening: Listening | None = None,
) -> None:
    """Send a synthetic stream with planted roles through the whole product. Needs no broker.

    Example: `attrwalk demo --store demo`

    Parameters
    ----------
    store
        Keep the store in this new folder, to try the other commands on.
    seed
        The random seed of the synthetic stream.
    no_prefect
        Run the same loop without Prefect.
    serve
        Replay the stream slowly into the dashboard, and serve that until Ctrl-C.
    """
    import pyarrow as pa

    from attrwalk_stream.connectors.synthetic import marketplace
    from attrwalk_stream.engine import Engine
    from attrwalk_stream.errors import InputError

    if store and Path(store).is_dir() and any(Path(store).iterdir()):
        raise InputError(f"{store} is not empty, and the demo's synthetic events must not mix with real ones")
    print("A synthetic marketplace: customers buy from shops, shops order from suppliers, and clerks write")
    print("to their teams. The model sees who linked to whom and when, and never reads a name.\n", flush=True)
    with TemporaryDirectory() as scratch:
        events, folder = Path(scratch, "marketplace.parquet"), Path(store or Path(scratch, "store"))
        if serve or listening:
            _replay(marketplace(seed=abs(seed)), folder, listening or Listening())
            return
        marketplace(seed=abs(seed)).to_parquet(events)
        start(str(events), folder, SETTINGS, print_outcome, until_caught_up=True, with_prefect=not no_prefect)
        engine = Engine.open(folder, read_only=True)

    print("\nThe roles it found, beside the planted ones\n")
    print_aligned(pa.Table.from_pandas(_roles(engine)))
    for node in SHOWN_NODES:
        print(f"\nLikeliest next links of {node}\n")
        print_aligned(pa.Table.from_pandas(engine.recommend(node, k=3)))
    if store:
        print(f"\nTry: attrwalk recommend customer-12 --store {store}")
    else:
        print("\nNext: attrwalk run YOUR_EVENTS.csv, or attrwalk demo --store DIR to keep this store")
    print("Or watch it live: attrwalk demo --serve")


def _replay(events: pd.DataFrame, folder: Path, listening: Listening) -> None:
    from attrwalk_stream.evaluation.run import evaluate
    from attrwalk_stream.queries.dispatch import dispatch, open_writer
    from attrwalk_stream.serving.address import Address
    from attrwalk_stream.serving.server import serving
    from attrwalk_stream.store.reports import next_report
    from attrwalk_stream.system.signals import stop_signal

    address = Address(**listening.address(USUAL_PORT))
    with (
        address.bound() as listener,
        stop_signal() as stop,
        closing((answers := open_writer(folder, {"max_roles": SETTINGS["max_roles"]})).coordinator) as coordinator,
        serving(partial(dispatch, answers), folder, address, listener),
    ):
        for first in range(0, len(events), REPLAYED_AT_ONCE):
            coordinator.ingest(events[first : first + REPLAYED_AT_ONCE])
            coordinator.note_source("a synthetic marketplace", "caught up", 0)
            if stop.wait(REPLAY_PAUSE_SECONDS):
                return
        coordinator.source_status = {"stage_seconds": coordinator.source_status["stage_seconds"]}
        evaluate(events, seeds=1, max_roles=SETTINGS["max_roles"]).write_report(next_report(folder))
        print("The stream has ended, and its report is in the dashboard. Ctrl-C stops the server.", flush=True)
        stop.wait()


def _roles(engine: Engine) -> pd.DataFrame:
    from attrwalk_stream.connectors.synthetic import planted_role

    nodes = engine.attributes().join(engine.roles())
    nodes["planted"] = nodes.index.map(planted_role)
    by_role = nodes.groupby("role")
    medians = by_role[["degree", "orbit_3", "sent", "received"]].median().astype(int)
    roles = medians.rename(columns={"orbit_3": "triangles"}).rename(columns="median {}".format)
    roles.insert(0, "nodes", by_role.size())
    shares = by_role["planted"].apply(lambda planted: planted.value_counts(normalize=True).head(1))
    roles["planted"] = [f"{share:.0%} {name}" for (_, name), share in shares.items()]
    return roles.reset_index().sort_values("planted", key=lambda text: text.str.split().str[1], ignore_index=True)
