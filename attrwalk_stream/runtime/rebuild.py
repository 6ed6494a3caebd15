"""Builds a new store from an existing store's log, with different settings."""

import dataclasses
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from attrwalk_stream.errors import InputError, StoreError
from attrwalk_stream.formats.raw import ORIGIN, TEXT, raw_table, with_columns
from attrwalk_stream.graph.events import DELETE
from attrwalk_stream.ingest.batch import Batch
from attrwalk_stream.ingest.clock import Clock, latest_credible_ticks
from attrwalk_stream.ingest.fingerprints import fingerprints_of
from attrwalk_stream.ingest.ingestor import held_records, stored_clock
from attrwalk_stream.ingest.records import KIND_FIELDS, checked, refuse_bad
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.settings import RESULT_TOPICS, Settings, settings_for_store
from attrwalk_stream.store import dead_letters, outbox
from attrwalk_stream.store.commit import Changes, commit
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.files import FILE_NAME, is_store
from attrwalk_stream.store.lock import StoreLock, Writer
from attrwalk_stream.store.log import named_events, operations_after
from attrwalk_stream.system.progress import progress

NONE = "none"
"""Pass this as the value of a `REMOVABLE` setting, or as the model, to rebuild without it."""
REMOVABLE = ("window", "retention", "attributes", "label")
TEMPORARY_FOLDER = ".rebuilding"
CARRIED_COUNTS = ("dead_letters", "dead_letters_ever", "duplicates", "tombstones", "skipped")


def rebuild(old: Store, into: Path, changes: Mapping[str, Any], model: str | None = None) -> dict[str, Any]:
    """Ingest the log of `old` into a new folder, with `changes` applied to its settings. Returns the new status.

    The new store appears only once it is complete.
    """
    saved = None if model == NONE else SavedModel.read(Path(model)) if model else SavedModel.kept_in(old)
    given = _new_settings(old, changes, saved)
    if into.exists() and (
        not into.is_dir() or {path.name for path in into.iterdir()} - {TEMPORARY_FOLDER, "lock", "writer"}
    ):
        raise StoreError(f"{into} is not empty; a rebuilt store needs a new folder")
    with old.explaining_errors(f"rebuilt into {into}"), _temporary_folder_in(into) as temporary:
        with Store(temporary, writing=True) as store:
            _fill(Coordinator(store, given, saved), old)
            status = store.status()
        (temporary / FILE_NAME).replace(into / FILE_NAME)
    return status


@contextmanager
def _temporary_folder_in(into: Path) -> Iterator[Path]:
    """Create and lock `into`, and yield a path inside it. If no store results, remove everything that was created."""
    created = [folder for folder in (into, *into.parents) if not folder.exists()]
    into.mkdir(parents=True, exist_ok=True)
    lock, temporary = StoreLock(into, Writer()), into / TEMPORARY_FOLDER
    try:
        shutil.rmtree(temporary, ignore_errors=True)  # left by a rebuild that was killed
        yield temporary
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
        lock.release()
        if not is_store(into):
            with suppress(OSError):  # another process has put something there
                (into / "lock").unlink(missing_ok=True)
                for folder in created:
                    folder.rmdir()


def _new_settings(old: Store, changes: Mapping[str, Any], model: SavedModel | None) -> dict[str, Any]:
    """Return the old store's settings with `changes` applied.

    Result topics are left out, so that the rebuild does not send results a second time.
    """
    kept = {name: value for name, value in old.head.settings.items() if not (model and name in model.settings)}
    if changes.get("bipartite") is False:
        kept.pop("kinds", None)
    if changes.get("kinds"):
        kept["bipartite"] = True
    if changes.get("window") == NONE:
        kept.pop("retention", None)
    if changes.get("phi", "label") != "label":
        kept.pop("label", None)
    given = {"time_unit": old.head.time_unit} | kept | dict(changes)
    given = {name: value for name, value in given.items() if name not in RESULT_TOPICS}
    given = {name: value for name, value in given.items() if not (name in REMOVABLE and value == NONE)}
    settings_for_store(model.settings_with(given) if model else given, {})
    return given


def _fill(new: Coordinator, old: Store) -> None:
    head, store = old.head, new.store
    counts = {name: getattr(head, name) for name in CARRIED_COUNTS}
    commit(store, Changes(replace(store.head, **counts), dead_letters=dead_letters.in_order(old)))
    outbox.copy_unsent(old, store)
    refits = [operation.position for operation in operations_after(old, 0) if operation.name == "refit"]

    def refit_up_to(position: int) -> None:
        while refits and refits[0] <= position:
            del refits[0]
            if new.pipeline.predictor.learns and new.pipeline.position:
                new.refit()

    with progress("Rebuilding", head.events, "events") as advance:
        for rows in _cut(named_events(old), refits.copy(), new.settings.batch_size):
            refit_up_to(rows["position"][0].as_py())
            new.consume(_batch(_as_records(rows), old, new, is_stream=False))
            advance(len(rows))
            if new.checkpoint_is_due:
                new.checkpoint()
    refit_up_to(head.events)
    new.consume(dataclasses.replace(_batch(held_records(head), old, new, is_stream=True), is_last=True))

    carried: dict[str, Any] = {name: getattr(head, name) for name in ("positions", "proven_topics", "result_topics")}
    carried["mapping"] = head.mapping | store.head.mapping
    if head.pruned_until is not None:
        until = _in_new_ticks(head.pruned_until, stored_clock(head), new.ingestor.clock)
        # The ids of pruned events are gone, so the new store cannot detect their duplicates either.
        carried |= {
            "horizon": max(store.head.horizon, until),
            "pruned_until": max(store.head.pruned_until or NEVER, until),
        }
    commit(store, Changes(replace(store.head, **carried)))
    new.checkpoint()


def _cut(parts: Iterator[pa.Table], positions: list[int], size: int) -> Iterator[pa.Table]:
    """Split logged events into batches of at most `size`, starting a new batch at each of `positions`."""
    for rows in parts:
        cuts = np.union1d(
            np.searchsorted(rows["position"].to_numpy(), positions), [*range(0, len(rows), size), len(rows)]
        )
        yield from (rows[start:stop] for start, stop in pairwise(cuts.astype(int).tolist()))


def _as_records(rows: pa.Table) -> pa.Table:
    """Convert log rows to the layout of held records, by adding `is_delete` and `ts_given`."""
    records = rows.append_column("is_delete", pc.equal(rows["op"], DELETE))
    records = records.append_column("ts_given", pa.repeat(True, len(rows)))
    # An event that came without a time was fingerprinted without it, and its resend must still match.
    had_time = fingerprints_of(records)[:, 0] == rows["fingerprint_0"].to_numpy()
    return with_columns(records, ts_given=pa.array(had_time))


def _batch(records: pa.Table, old: Store, new: Coordinator, is_stream: bool) -> Batch:
    """Validate the old store's records under the new settings, and return them as a batch."""
    old_clock = stored_clock(old.head)
    clock = new.ingestor.clock or old_clock
    fields = {name: records[name].cast(TEXT) for name in ("src", "dst", "src_kind", "dst_kind", "id", "attrs", "type")}
    if old.head.settings.get("bipartite") and (
        not new.settings.bipartite or new.settings.kinds != old.head.settings.get("kinds")
    ):
        sides = pa.array(Settings(kinds=old.head.settings.get("kinds")).kind_names, TEXT)
        renamed = pa.array(new.settings.kind_names, TEXT) if new.settings.bipartite else pa.nulls(2, TEXT)
        for name in KIND_FIELDS:
            side = pc.index_in(fields[name], sides)
            fields[name] = pc.if_else(side.is_valid(), renamed.take(side), fields[name])
    fields |= {"op": pc.if_else(records["is_delete"], pa.scalar("delete", TEXT), None), "weight": records["weight"]}
    raw = raw_table(len(records), fields | {"position": pc.add(records["position"], 1)})
    # The times have already been validated, so they are copied as ticks and not parsed again.
    events, _ = checked(raw, new.settings, clock, is_stream=False)
    if not new.settings.skip_bad:
        refuse_bad(events, f"{old.folder}, event", "; --skip-bad keeps such events as dead letters")
    ticks = records["ts"].to_numpy()
    if clock != old_clock:
        ticks = np.array([_in_new_ticks(ts, old_clock, clock) for ts in ticks.tolist()], np.int64)
    events = with_columns(events, ts=pa.array(ticks, mask=ticks == NEVER), ts_given=records["ts_given"])
    events = with_columns(events, **{name: records[name] for name, _ in ORIGIN[1:]}) if is_stream else events
    return Batch(events, clock, str(old.folder), is_stream=is_stream)


def _in_new_ticks(ticks: int, old: Clock | None, new: Clock | None) -> int:
    """Reinterpret a numeric timestamp in the new clock's unit. Times given as dates are returned unchanged."""
    if ticks == NEVER or old is None or new is None or old == Clock(dated=True):
        return ticks
    scaled = ticks * new.ticks_per_number // old.ticks_per_number
    if (scaled > latest_credible_ticks() and new.dated) or scaled <= NEVER:
        raise InputError(
            f"in {new.unit}, the time {ticks / old.ticks_per_number:.15g} is in the future or out of range"
        )
    return scaled
