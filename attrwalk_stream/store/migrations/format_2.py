"""From format 1 to 2.

The log tells node events from deletes, keeps their attributes, and has each event's watermark and type. Users'
operations get a table. Saved state names the columns that φ and the examples use, and renames some fields.
"""

import json
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from attrwalk_stream.numeric.state import Snapshot, text_array
from attrwalk_stream.store.files import Connection

_SQL = """
    ALTER TABLE internal.log ADD COLUMN op UTINYINT;
    ALTER TABLE internal.log ADD COLUMN attrs VARCHAR;
    UPDATE internal.log SET op = CASE WHEN traits IS NOT NULL THEN 2 WHEN is_delete THEN 1 ELSE 0 END;
    ALTER TABLE internal.log DROP COLUMN is_delete;

    -- Format 1 kept attributes by node and time. They go to the node's last event of that time.
    UPDATE internal.log SET attrs = '{}' WHERE op = 2;
    UPDATE internal.log SET attrs = given.attrs
    FROM (
        SELECT number, ts, json_group_object(name, value::JSON) AS attrs
        FROM (FROM internal.own QUALIFY rowid = max(rowid) OVER (PARTITION BY number, ts, name) ORDER BY rowid)
        GROUP BY ALL
    ) AS given
    JOIN (SELECT src AS number, ts, max(position) AS position FROM internal.log WHERE op = 2 GROUP BY ALL) AS last
    USING (number, ts)
    WHERE internal.log.position = last.position;

    -- Format 1 ran on the newest time, and called every event before it late.
    ALTER TABLE internal.log ADD COLUMN watermark BIGINT;
    ALTER TABLE internal.log ADD COLUMN is_late BOOLEAN;
    UPDATE internal.log SET watermark = running.newest, is_late = ts < running.newest
    FROM (SELECT position, max(ts) OVER (ORDER BY position) AS newest FROM internal.log) AS running
    WHERE internal.log.position = running.position;

    ALTER TABLE internal.log ADD COLUMN type VARCHAR;

    CREATE TABLE internal.operations (
        revision BIGINT, position BIGINT, name VARCHAR, node VARCHAR, number INTEGER, kind VARCHAR
    );

    ALTER TABLE internal.dead_letters ADD COLUMN stored_at BIGINT;
    ALTER TABLE internal.dead_letters ADD COLUMN src VARCHAR;
    ALTER TABLE internal.dead_letters ADD COLUMN src_kind VARCHAR;
    ALTER TABLE internal.dead_letters ADD COLUMN dst VARCHAR;
    ALTER TABLE internal.dead_letters ADD COLUMN dst_kind VARCHAR;
    ALTER TABLE internal.dead_letters ADD COLUMN envelope BLOB;
    UPDATE internal.dead_letters SET stored_at = epoch_ms(now()) // 1000;
"""
_PATHS = {
    r"^succession\.heir": "training.next_scorer",
    r"^succession": "training",
    r"trails\.turns": "history.transitions",
    r"trails": "history",
}
_FIELDS = {
    "beat": "ordinal",
    "first_beat": "first_ordinal",
    "last_beat": "last_ordinal",
    "partner_beats": "partner_ordinals",
    "habits": "shares",
    "turn": "recency",
    "is_own_doing": "by_attributes",
}
_NEVER, _SKETCH_COLUMNS = -(2**63), 16


def migrate_facts(connection: Connection) -> None:
    connection.execute(_SQL)
    [(text, logged)] = connection.execute(
        "SELECT head, (SELECT count(*) FROM internal.log) FROM internal.head"
    ).fetchall()
    head = json.loads(text)
    head["checkpointed_revision"] = head["revision"]  # each operation was committed with a checkpoint
    head["tables_are_outdated"] = True  # `edges` merged the two directions
    head["pruned_until"] = head["horizon"] if head["horizon"] > _NEVER and logged < head["events"] else None
    head["watermark"] = _watermark(connection, head["events"])
    head["summary"]["watermark"] = head["summary"].get("newest")
    head["proven_topics"] = [key for key in head["positions"] if head["events"] and not key.startswith("file:")]
    connection.execute("UPDATE internal.head SET head = ?", [json.dumps(head)])
    _add_attributes_to_fingerprints(connection)


def _watermark(connection: Connection, events: int) -> dict[str, int]:
    query = f"SELECT DISTINCT watermark FROM internal.log WHERE watermark > {_NEVER} ORDER BY 1 DESC LIMIT 256"
    times = [ts for (ts,) in connection.execute(query).fetchall()]
    steps = [later - earlier for later, earlier in pairwise(times)]
    state = {"ts": max(times, default=_NEVER), "events": events, "agreeing": events, "has_own_times": 1}
    return state | {"steps": len(steps), "longest_step": min(max(steps, default=0), 2**62)}


def _add_attributes_to_fingerprints(connection: Connection) -> None:
    rows = connection.execute("SELECT position, attrs FROM internal.log WHERE op = 2 AND id IS NOT NULL").fetchall()
    texts = [msgspec.json.encode(msgspec.json.decode(attrs), order="sorted") for _, attrs in rows]
    halves = np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, texts)), "<i8")
    connection.execute(
        """
        UPDATE internal.log SET fingerprint_0 = xor(fingerprint_0, half_0), fingerprint_1 = xor(fingerprint_1, half_1)
        FROM (SELECT unnest(?::BIGINT[]) AS place, unnest(?::BIGINT[]) AS half_0, unnest(?::BIGINT[]) AS half_1)
        WHERE position = place
        """,
        [[position for position, _ in rows], halves[0::2].tolist(), halves[1::2].tolist()],
    )


def migrate_state(arrays: Snapshot, settings: Mapping[str, Any]) -> Snapshot:
    names = json.loads(Path(__file__).with_name("format_1_names.json").read_text())
    migrated = {}
    for path, array in arrays.items():
        for old, new in _PATHS.items():
            path = re.sub(old, new, path)
        if path.endswith("scorer.choice"):
            migrated[path] = _with_new_feature_names(array.tobytes().decode())
        elif path == "graph.history.now":
            times = {
                "first_ts": "first_ts",
                "moment": "newest",
                "watermark": "newest",
                "ordinal": "beat",
                "adds": "adds",
            }
            migrated[path] = np.rec.fromarrays([array[old] for old in times.values()], names=list(times)).view(
                np.ndarray
            )
        else:
            migrated[path] = array.view(_renamed(array.dtype))
        if path.endswith("phi.ids"):
            migrated[path.replace("phi.ids", "attributes")] = text_array(_attributes(names["attributes"], settings))
        if path.endswith("examples.history"):
            migrated[path.replace("history", "features")] = _with_new_feature_names(",".join(names["features"]))
    return migrated


def _with_new_feature_names(text: str) -> np.ndarray:
    return text_array(text.replace("beats_since", "events_since"))


def _renamed(dtype: np.dtype) -> np.dtype:
    if not dtype.fields:
        return dtype
    fields = {_FIELDS.get(name, name): (_renamed(field[0]), field[1]) for name, field in dtype.fields.items()}
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize})


def _attributes(groups: dict[str, list[str]], settings: Mapping[str, Any]) -> str:
    """Return the names of the columns that φ read. Format 1 did not save them, so they come from the settings."""
    if settings["phi"] == "label":
        return "own_label"
    default = "orbits,degrees" if settings["structural"] else "orbits,degrees,activity,own"
    chosen = {name.strip() for name in (settings["attributes"] or default).split(",")}
    columns = [name for group, names in groups.items() for name in names if {group, name} & chosen]
    if any(name.partition(".")[0] == "own" for name in chosen):
        columns += [f"own_sketch_{column}" for column in range(_SKETCH_COLUMNS)]
    return ",".join(columns)
