"""A whole stream in memory, and its split in time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from attrwalk_stream.arrays import NEVER
from attrwalk_stream.errors import InputError
from attrwalk_stream.graph.events import Events, Frame
from attrwalk_stream.intake import Intake
from attrwalk_stream.model_file import SavedModel
from attrwalk_stream.node_index import NodeIndex
from attrwalk_stream.settings import Settings, settings_for_store
from attrwalk_stream.sources.clock import Clock
from attrwalk_stream.sources.files import FileSource
from attrwalk_stream.sources.frames import frame_batch
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.database import FILE_NAME, Store
from attrwalk_stream.store.log import events_from

CUTS = (0.70, 0.85)
WITHHELD_SHARE = 0.1
MIN_EVENTS, MIN_TESTS = 400, 20


@dataclass(frozen=True)
class Stream:
    name: str
    events: Events  # in order of time
    frame: Frame
    nodes: NodeIndex
    clock: Clock
    settings: Settings
    bad_rows: int
    kept_model: SavedModel | None  # that a store runs on

    @cached_property
    def adds(self) -> np.ndarray:
        return np.flatnonzero(~self.events.is_delete)

    @cached_property
    def fingerprint(self) -> str:
        """Of the events and ids as read, so the same for any format of one stream."""
        digest = xxhash.xxh3_128("\0".join(self.nodes.ids).encode())
        for column in self.events:
            digest.update(column.tobytes())
        return digest.hexdigest()

    def pair_keys(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """One number for each pair, in which direction counts unless the stream is undirected."""
        if self.settings.undirected:
            src, dst = np.minimum(src, dst), np.maximum(src, dst)
        return src.astype(np.int64) << 32 | dst

    def ends_of(self, events: np.ndarray, end: str) -> np.ndarray:
        """The distinct nodes at the `src` or `dst` end of some events. An undirected stream has only one end."""
        columns = ("src", "dst") if self.settings.undirected else (end,)
        return np.unique([getattr(self.events, column)[events] for column in columns])


def load(source: Any, given: Mapping[str, Any]) -> Stream:
    """Read a file, a store's event log or a table, by the same rules as `run`."""
    path = Path(source) if isinstance(source, str | PathLike) else None
    is_store = path is not None and (path / FILE_NAME).exists()
    with snapshot(path) if path and is_store else Store(None, writing=True) as store:
        settings = settings_for_store(given, store.head.settings)
        intake, bad_rows = Intake(store, settings), 0
        kept = store.kept_model()
        kept_model = SavedModel.unpacked(kept, f"the model in {path}") if kept else None
        if is_store:
            parts = list(events_from(store, 0))
        else:
            whole = settings.model_copy(update={"batch_size": 2**62})
            batch = (
                FileSource(path, whole, intake.clock, {}).next_batch()
                if path
                else frame_batch(source, whole, intake.clock)
            )
            intake.check(batch)
            taken = intake.take(batch, NEVER)
            parts, bad_rows = [taken.events], taken.head.dead_letters
    name = path.resolve().name if path else "a table of events"
    if intake.clock is None or not parts:
        raise InputError(f"{name} holds no events")
    events = Events._make(map(np.concatenate, zip(*parts, strict=True)))
    events = events.take(np.argsort(events.ts, kind="stable"))
    return Stream(name, events, intake.frame, intake.nodes, intake.clock, settings, bad_rows, kept_model)


@dataclass(frozen=True)
class Split:
    """Places in the stream's events."""

    train_stop: int
    start: int  # of the part that is judged: the test or the validation part
    stop: int
    tests: np.ndarray  # the adds in it

    @staticmethod
    def of(stream: Stream, on_validation: bool) -> "Split":
        times = stream.events.ts[stream.adds]
        if len(times) < MIN_EVENTS:
            raise InputError(f"{stream.name} has {len(times)} events, and an evaluation needs at least {MIN_EVENTS}")
        if times[0] == times[-1]:
            raise InputError(f"all events of {stream.name} have the same timestamp, so there is no future to predict")
        cuts = np.searchsorted(stream.events.ts, np.quantile(times, CUTS, method="lower"), "right").tolist()
        start, stop = cuts if on_validation else (cuts[1], stream.events.size)
        tests = stream.adds[(stream.adds >= start) & (stream.adds < stop)]
        if len(tests) < MIN_TESTS:
            raise InputError(
                f"{stream.name} has only {len(np.unique(times)):,} distinct timestamps, and a split at "
                f"{CUTS[0]:.0%} and {CUTS[1]:.0%} of them leaves {len(tests)} events to test; {MIN_TESTS} are needed"
            )
        return Split(cuts[0], start, stop, tests)

    def training(self, stream: Stream, rng: np.random.Generator) -> np.ndarray:
        """The events before the first cut, less those of some nodes that are active after it."""
        events = stream.events
        later = stream.adds[stream.adds >= self.train_stop]
        active = np.unique([events.src[later], events.dst[later]])
        withheld = rng.choice(active, min(int(WITHHELD_SHARE * len(stream.nodes)), len(active)), replace=False)
        early = events.between(0, self.train_stop)
        return np.flatnonzero(~np.isin(early.src, withheld) & ~np.isin(early.dst, withheld))
