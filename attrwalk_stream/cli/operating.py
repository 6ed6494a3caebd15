"""Commands that deploy and maintain a store. If a process is writing to the store, they go through that process."""

import logging
from datetime import timedelta
from pathlib import Path

from attrwalk_stream.cli.options import (
    Checking,
    JsonOption,
    Kafka,
    ModelOption,
    Reading,
    RegistryOption,
    Shaping,
    StoreOption,
    flags,
    store_folder,
)
from attrwalk_stream.cli.output import print_json
from attrwalk_stream.errors import InputError
from attrwalk_stream.system.plurals import count_of

log = logging.getLogger(__name__)


def deploy(
    source: str,
    /,
    *,
    store: StoreOption = None,
    name: str | None = None,
    work_pool: str | None = None,
    continuous: bool = True,
    catch_up_every: str = "15m",
    refit_every: str = "never",
    report_every: str = "1d",
    upkeep_every: str = "1w",
    alerts_every: str = "never",
    alerts_to: Path | None = None,
    alert_budget: int = 50,
    model: ModelOption = None,
    shaping: Shaping | None = None,
    reading: Reading | None = None,
    checking: Checking | None = None,
    kafka: Kafka | None = None,
) -> None:
    """Create a store's Prefect deployments on the server at PREFECT_API_URL, and serve them.

    Example: `attrwalk deploy kafka://localhost:9092/payments --store payments --window 30d`

    Parameters
    ----------
    source
        kafka://HOST:PORT/TOPIC, or a file that grows.
    name
        The name of the deployments. Default: the name of the store's folder.
    work_pool
        Deploy to this work pool and exit. The workers need this package and the store's folder.
    continuous
        Start continuous ingest of a topic at once. Without it, only catch-up reads the source.
    catch_up_every
        How often to ingest new records, such as 90s, 15m, 12h or 1d; or never.
    refit_every
        How often to refit. Ingest also refits automatically as the stream grows.
    report_every
        How often to evaluate the store's log and write a report to its `reports` folder.
    upkeep_every
        How often to reclaim free disk space.
    alerts_every
        How often to write the ranked anomalies of that period as CSV, such as 1d.
    alerts_to
        The folder for those lists. Default: the store's folder with -alerts added to its name.
    alert_budget
        The most accounts in one list.
    """
    from attrwalk_stream.connectors.addresses import STDIN, require_source
    from attrwalk_stream.orchestration import deployments
    from attrwalk_stream.settings import configured

    folder, settings = configured(flags(shaping, reading, checking, kafka) | {"store": store})
    if source == STDIN or settings.get("accept_gap"):
        raise InputError("standard input and --accept-gap are for a single `attrwalk run`, not for deployments")
    require_source(source)
    settings |= {"model": str(Path(model).resolve())} if model else {}
    every = {"catch-up": catch_up_every, "refit": refit_every, "report": report_every, "upkeep": upkeep_every}
    every["alerts"] = alerts_every
    if alert_budget < 1:
        raise InputError("--alert-budget must be at least 1")
    intervals = {flow: _interval(flow, text) for flow, text in every.items()}
    plan = deployments.Plan(
        source,
        folder,
        settings,
        name or folder.resolve().name,
        intervals,
        continuous,
        work_pool,
        alerts_to,
        alert_budget,
    )
    log.info("Deploying attrwalk-{ingest,%s}/%s", ",".join(every), plan.name)
    deployments.deploy(plan)


def _interval(flow: str, text: str) -> timedelta | None:
    from attrwalk_stream.settings import parse_window

    if text == "never":
        return None
    try:
        seconds, has_unit = parse_window(text)
    except ValueError:
        has_unit = False
    if not has_unit:
        raise InputError(f"--{flow}-every {text}: write a length of time such as 15m, 12h or 1d, or never")
    return timedelta(seconds=float(seconds))


def backup(destination: Path, /, *, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Copy a store as of one commit. The copy is a store too.

    Example: `attrwalk backup messages-copy --store messages`

    Parameters
    ----------
    destination
        A new folder.
    """
    from attrwalk_stream.store.access import back_up

    status = back_up(store_folder(store), destination)
    _tell(status, f"Copied {count_of(status['events'], 'event')} to {destination}.", as_json)


def rebuild(
    *,
    into: Path,
    store: StoreOption = None,
    model: str | None = None,
    as_json: JsonOption = False,
    shaping: Shaping | None = None,
    checking: Checking | None = None,
) -> None:
    """Make a new store from the same events under other settings. It keeps the sources' positions.

    Settings that are not given stay as they were. The value none removes a window, retention, label or attributes.

    Example: `attrwalk rebuild --store messages --into messages-30d --window 30d`

    Parameters
    ----------
    into
        A new folder. The old store is not changed.
    model
        Use this saved model, and train nothing. The value none drops the store's given model and trains a new one.
    """
    from attrwalk_stream.cli.writing import contents_of
    from attrwalk_stream.queries.events import warn_if_pruned
    from attrwalk_stream.runtime import rebuild as rebuilding
    from attrwalk_stream.settings import configured
    from attrwalk_stream.store.access import snapshot

    given = flags(shaping, checking)
    removed = {name: given.pop(name) for name in rebuilding.REMOVABLE if given.get(name) == rebuilding.NONE}
    folder, settings = configured(given | {"store": store})
    with snapshot(folder) as old:
        warn_if_pruned(old.head)
        status = rebuilding.rebuild(old, into, settings | removed, model)
    _tell(status, f"Rebuilt {folder} into {into}, which has {contents_of(status)}.", as_json)


def refit(*, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Refit the roles and retrain the scorer now.

    Example: `attrwalk refit --store messages`
    """
    from attrwalk_stream.queries.client import perform

    status = perform(store_folder(store), "refit")
    _tell(status, f"Refitted {count_of(status['roles'], 'role')} at {count_of(status['events'], 'event')}.", as_json)


def compact(*, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Reclaim a store's free disk space.

    Example: `attrwalk compact --store messages`
    """
    from attrwalk_stream.queries.client import perform

    status = perform(store_folder(store), "compact")
    _tell(status, f"The store takes {status['store_bytes'] / 2**20:,.1f} MiB.", as_json)


def forget(
    node: str,
    /,
    *,
    kind: str | None = None,
    fields: str | None = None,
    columns: str | None = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a node from the graph, the history, the log and the store's file. This cannot be undone.

    Example: `attrwalk forget alice --store messages`

    Parameters
    ----------
    node
        The node's id.
    kind
        The node's kind, where nodes of several kinds have this id.
    fields
        Your own names for fields, for dead letters whose nodes could not be read. Default: those last given.
    columns
        The columns in order, for such dead letters from a text file. Default: those last given.
    """
    from attrwalk_stream.queries.client import perform
    from attrwalk_stream.settings import MAPPING, configured

    folder, settings = configured({"store": store, "fields": fields, "columns": columns})
    mapping = {name: value for name, value in settings.items() if name in MAPPING}
    erased = perform(folder, "forget", node=node, kind=kind, **mapping)
    events, letters = count_of(erased["events"], "event"), count_of(erased["dead_letters"], "dead letter")
    sentence = f"Erased {node!r}, its {events} and its {letters}."
    note = erased.pop("note")
    _tell({"node": node} | erased, f"{sentence} {note}".strip(), as_json)


def replay(
    *,
    time_unit: str | None = None,
    schema_registry: RegistryOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    reading: Reading | None = None,
) -> None:
    """Read the dead letters again under corrected settings, and ingest those that are then valid.

    Example: `attrwalk replay --fields src=payer.id,dst=payee.id --store payments`

    Parameters
    ----------
    time_unit
        The unit of the dead letters' numeric times, where it is not the store's: s, ms, us or ns.
    """
    from attrwalk_stream.queries.client import perform
    from attrwalk_stream.settings import configured
    from attrwalk_stream.store.access import status_of

    given = {"store": store, "time_unit": time_unit, "schema_registry": schema_registry}
    folder, settings = configured(flags(reading) | given)
    replayed, left = perform(folder, "replay", **settings), status_of(folder)["dead_letters"]
    _tell(
        {"replayed": replayed, "dead_letters": left},
        f"Replayed {count_of(replayed, 'dead letter')}; {left:,} left.",
        as_json,
    )


def _tell(facts: object, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        print(sentence)
