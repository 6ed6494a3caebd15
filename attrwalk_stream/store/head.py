"""The one row that says where a store stands. Every commit rewrites it."""

import secrets
from typing import Any

import msgspec

from attrwalk_stream.settings import TimeUnit


class Head(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    settings: dict[str, Any] = {}  # those that shaped the store; empty until it has events
    dated: bool | None = None  # the clock; None until events settle it
    time_unit: TimeUnit | None = None
    positions: dict[str, Any] = {}
    result_topics: dict[str, str] = {}  # the last run's, so that an operation between runs queues its results too
    held: bytes = b""  # events that await confirmation of their times, as an Arrow stream
    events: int = 0
    revision: int = 0  # refits and erasures that users have asked for
    checkpointed: int | None = None  # events that the checkpoint and the users' tables cover
    checkpointed_revision: int = 0
    needs_compaction: bool = False  # an erased node may still be in the file's free blocks
    horizon: int = -(2**63)  # events up to this time may be pruned from the log
    pruned_until: int | None = None  # the horizon, as of the last time that events were pruned
    kinds: list[str] = []  # by their numbers
    labels: list[str] = []  # that are roles, from role 1 on
    dead_letters: int = 0  # those that are kept
    dead_letters_ever: int = 0
    duplicates: int = 0
    tombstones: int = 0
    skipped: int = 0
    summary: dict[str, Any] = {}  # of the graph and model, so that `status` need not load them

    @property
    def is_checkpointed(self) -> bool:
        """Whether the checkpoint and the users' tables cover the whole log."""
        return (self.checkpointed, self.checkpointed_revision) == (self.events, self.revision)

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
            "revision": self.revision,
            "settings": settings,
            "positions": self.positions,
        }
