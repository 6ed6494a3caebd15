"""Commands that read events from a source: `run`, `preview` and `produce`."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from attrwalk_stream.cli.graph_options import Kinds, NodesOption
from attrwalk_stream.cli.options import (
    Checking,
    Flag,
    JsonOption,
    Kafka,
    Listening,
    ModelOption,
    RayOption,
    Reading,
    RegistryOption,
    Shaping,
    StoreOption,
    flags,
)
from attrwalk_stream.cli.output import print_json, print_table
from attrwalk_stream.system.plurals import count_of
from attrwalk_stream.system.tuning import tuned_for_reading_ahead

if TYPE_CHECKING:
    from attrwalk_stream.orchestration.loop import Outcome

log = logging.getLogger(__name__)

BATCH_WHILE_SERVING = 4_096
"""Smaller than the default, because a query waits until the current batch is done."""


def run(
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    store: StoreOption = None,
    until_caught_up: Flag = False,
    no_prefect: Flag = False,
    nodes: NodesOption = None,
    model: ModelOption = None,
    ray: RayOption = None,
    batch_size: int | None = None,
    as_json: JsonOption = False,
    shaping: Shaping | None = None,
    reading: Reading | None = None,
    checking: Checking | None = None,
    kafka: Kafka | None = None,
    listening: Listening | None = None,
) -> None:
    """Ingest events into a store, resuming where the last run stopped.

    Example: `attrwalk run kafka://localhost:9092/payments --store payments --window 30d`

    Parameters
    ----------
    source
        A file (delimited text, JSON, Parquet or a workbook), a folder, a glob, an https:// or s3:// address,
        - for standard input, or kafka://HOST:PORT/TOPIC. Commas separate several brokers or topics.
    until_caught_up
        Stop after the records that the topic held at the start. A run on a file always stops at its end.
    no_prefect
        Run the same loop without Prefect, which saves starting its server.
    batch_size
        The most records in one commit. It never changes a result. Default: 16384, or 4096 with --port.
    """
    from attrwalk_stream.settings import configured

    folder, settings = configured(flags(shaping, reading, checking, kafka) | {"store": store, "batch_size": batch_size})
    settings |= {"model": model} if model else {}
    settings |= {"nodes": str(nodes)} if nodes else {}
    if listening:
        from attrwalk_stream.serving.address import Address

        settings = {"batch_size": BATCH_WHILE_SERVING} | settings | {"address": listening.address()}
        Address(**settings["address"]).bound().close()  # fails before a store is made or Prefect is started
    with tuned_for_reading_ahead() if source.startswith("kafka:") else nullcontext():
        report = partial(print_outcome, as_json=as_json)
        start(source, folder, settings, report, until_caught_up=until_caught_up, with_prefect=not no_prefect)


def print_outcome(outcome: Outcome, as_json: bool = False) -> None:
    if as_json:
        timing = {"new_events": outcome.new_events, "seconds": outcome.seconds, "stage_seconds": outcome.stage_seconds}
        print_json(outcome.status | timing | {"known": outcome.known, "was_stopped": outcome.was_stopped})
    else:
        print(summary_of(outcome))


def start(
    source: str,
    store: Path,
    settings: dict[str, Any],
    report: Callable[[Outcome], None],
    *,
    until_caught_up: bool,
    with_prefect: bool,
) -> None:
    """Ingest a source, and pass the outcome to `report`."""
    from attrwalk_stream.connectors.addresses import require_source
    from attrwalk_stream.formats.opening import files_of
    from attrwalk_stream.store.lock import require_no_writer

    require_source(source)
    if "nodes" in settings:
        files_of(settings["nodes"])
    require_no_writer(store)
    if not with_prefect:
        from attrwalk_stream.orchestration.loop import Job, ingest

        report(ingest(Job(source, str(store), settings, until_caught_up)))
        return

    from attrwalk_stream.orchestration.server import prefect_server

    with prefect_server(report):
        from attrwalk_stream.orchestration.flow import ingest_flow

        outcome = ingest_flow(source, str(store), settings, until_caught_up)
    report(outcome)


def contents_of(status: dict[str, Any]) -> str:
    return ", ".join(count_of(status[f"{noun}s"], noun) for noun in ("event", "node", "edge", "role"))


def summary_of(outcome: Outcome) -> str:
    counts = contents_of(outcome.status)
    known = f"; {outcome.known:,} {'was' if outcome.known == 1 else 'were'} known already" if outcome.known else ""
    ingested = count_of(outcome.new_events, "event")
    return f"Ingested {ingested} in {outcome.seconds:.1f} s{known}. The store has {counts}."


def preview(
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    count: Annotated[int, Parameter(name="-n", validator=validators.Number(gt=0))] = 10,
    as_json: JsonOption = False,
    reading: Reading | None = None,
    checking: Checking | None = None,
    kinds: Kinds | None = None,
    schema_registry: RegistryOption = None,
) -> None:
    """Show a source's first records as they would be read. Changes nothing.

    Example: `attrwalk preview kafka://localhost:9092/payments --fields src=payer.id,dst=payee.id`

    Parameters
    ----------
    source
        Anything that `run` reads.
    count
        How many records to show.
    """
    from attrwalk_stream.connectors.preview import first_records
    from attrwalk_stream.settings import configured, settings_for_store

    given = configured(flags(reading, checking, kinds) | {"schema_registry": schema_registry})[1]
    print_table(first_records(source, settings_for_store(given, {}), count), as_json)


def produce(
    file: Path,
    topic: str,
    /,
    *,
    rate: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    partitions: Annotated[int, Parameter(validator=validators.Number(gt=0))] = 3,
    as_json: JsonOption = False,
    reading: Reading | None = None,
    checking: Checking | None = None,
) -> None:
    """Replay a file to a Kafka topic as JSON events, in order of time.

    Example: `attrwalk produce messages.csv kafka://localhost:9092/messages --rate 5000`

    Parameters
    ----------
    file
        Any file that `run` reads.
    topic
        kafka://HOST:PORT/TOPIC. A missing topic is created.
    rate
        The most events to send per second. Default: no limit.
    partitions
        The number of partitions, if the topic has to be created.
    """
    from attrwalk_stream.connectors.kafka import producer
    from attrwalk_stream.connectors.kafka.topic import Topic
    from attrwalk_stream.settings import configured, settings_for_store
    from attrwalk_stream.system.progress import progress

    destination = Topic.parse(topic)
    events = producer.events_in(file, settings_for_store(configured(flags(reading, checking))[1], {}))
    destination.create_if_missing(partitions)
    with progress("Producing", len(events)) as advance:
        for confirmed in producer.produce(events, destination, rate):
            advance(confirmed)
    if as_json:
        print_json({"events": len(events), "topic": str(destination)})
    else:
        print(f"Produced {count_of(len(events), 'event')} to {destination}.")
