"""Recognises an event that has an id when it comes again."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from attrwalk_stream.formats.raw import flags
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT, KeyIndex, KeyTable, slot_of
from attrwalk_stream.numeric.kernels import kernel


def fingerprints_of(records: pa.Table) -> np.ndarray:
    """Hash each record that has an id to 128 bits. The hashes are stored, so a change here needs a migration."""
    fingerprints, has_id = np.zeros((len(records), 2), np.int64), flags(records["id"].is_valid())
    if has_id.any():
        named = records.filter(has_id)
        columns = [named[name] for name in ("id", "src", "dst", "src_kind", "dst_kind")]
        columns.append(pc.or_(named["is_delete"], named["attrs"].is_valid()))
        columns.append(pc.if_else(named["ts_given"], named["ts"], None))  # a resend's arrival time differs
        identities = map(msgspec.msgpack.encode, zip(*(column.to_pylist() for column in columns), strict=True))
        fingerprints[has_id] = _digests(list(identities))
        # A node event's `id` is often its node's, so two of them differ only in what they set.
        sets = has_id & flags(records["attrs"].is_valid())
        attrs = map(msgspec.json.decode, records["attrs"].filter(sets).to_pylist())
        fingerprints[sets] ^= _digests([msgspec.json.encode(given, order="sorted") for given in attrs])
    return fingerprints


def _digests(texts: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, texts)), "<i8").reshape(-1, 2)


class Seen(NamedTuple):
    table: KeyTable  # of the fingerprints' first halves
    second_halves: np.ndarray
    size: np.ndarray  # [1]


@kernel
def is_seen(seen: Seen, first: int, second: int) -> bool:
    number = seen.table.slots[slot_of(seen.table, first)]
    return number != ABSENT and seen.second_halves[number] == second


@kernel
def remember(seen: Seen, first: int, second: int) -> None:
    slot = slot_of(seen.table, first)
    if seen.table.slots[slot] == ABSENT:
        seen.table.slots[slot] = number = seen.size[0]
        seen.table.keys[number], seen.second_halves[number] = first, second
        seen.size[0] += 1


class SeenIds:
    """The fingerprints of the events in the log."""

    def __init__(self, fingerprints: np.ndarray) -> None:
        self._first_halves, self._second_halves = KeyIndex(), Rows(np.int64)
        numbers = self._first_halves.intern(np.ascontiguousarray(fingerprints[:, 0]))
        self._second_halves.grow_to(len(self._first_halves))
        self._second_halves.array[numbers[::-1]] = fingerprints[::-1, 1]

    def with_room_for(self, extra: int) -> Seen:
        """Return the arrays for a kernel that may `remember` so many more. Pass them to `trim` afterwards."""
        size = np.array([self._first_halves.make_room(extra)])
        self._second_halves.grow_to(len(self._first_halves))
        return Seen(self._first_halves.table, self._second_halves.array, size)

    def trim(self, seen: Seen) -> None:
        self._first_halves.keys.truncate(seen.size[0])
