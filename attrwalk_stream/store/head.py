"""The head: a single row with the store's positions, counts and settings. Every commit rewrites it."""

import secrets
from typing import Any

import msgspec

from attrwalk_stream.settings import TimeUnit


class Head(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    settings: dict[str, Any] = {}  # the settings that cannot change; empty until the store has events
    dated: bool | None = None  # whether times are dates; None until events determine the clock
    time_unit: TimeUnit | None = None
    positions: dict[str, Any] = {}
    result_topics: dict[str, str] = {}  # from the last run, so that operations between runs also queue results
    mapping: dict[str, Any] = {}  # the `fields`, `columns` and `delimiter` last given, for `forget`
    held: bytes = b""  # events that await confirmation of their times, as an Arrow stream
    watermark: dict[str, Any] = {}  # its state, by field name
    proven_topics: list[str] = []  # the position keys of those that have given a good record
    events: int = 0
    revision: int = 0  # the number of refits and erasures that users have requested
    checkpointed: int | None = None  # the number of events that the checkpoint and the users' tables cover
    checkpointed_revision: int = 0
    tables_are_outdated: bool = False  # a migration has changed what the users' tables must hold
    needs_compaction: bool = False  # an erased node may still be in the file's free blocks
    horizon: int = -(2**63)  # watermark: events up to this time may be pruned from the log
    pruned_until: int | None = None  # the horizon, as of the last time that events were pruned
    kinds: list[str] = []  # kind names, indexed by kind number
    types: list[str] = []  # the names of the types of events, in order of first appearance
    labels: list[str] = []  # the label values that serve as roles, starting at role 1
    dead_letters: int = 0  # the number still stored
    dead_letters_ever: int = 0
    duplicates: int = 0
    tombstones: int = 0
    skipped: int = 0
    summary: dict[str, Any] = {}  # of the graph and model, so that `status` need not load them

    @property
    def is_checkpointed(self) -> bool:
        """Whether the checkpoint and the users' tables are current and cover the whole log."""
        covers_log = (self.checkpointed, self.checkpointed_revision) == (self.events, self.revision)
        return covers_log and not self.tables_are_outdated

    def status(self) -> dict[str, Any]:
        graph = {"nodes": 0, "edges": 0, "roles": 0} | self.summary
        skipped = {
            name: getattr(self, name)
            for name in ("dead_letters", "dead_letters_ever", "duplicates", "tombstones", "skipped")
        }
        settings = self.settings | {"time_unit": self.time_unit}
        return {
            "events": self.events,
            **graph,
            **skipped,
            "types": self.types,
            "revision": self.revision,
            "settings": settings,
            "positions": self.positions,
        }
