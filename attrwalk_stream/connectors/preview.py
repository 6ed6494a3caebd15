"""Previews how a source's first records would be parsed."""

import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.connectors.addresses import STDIN, open_source, require_source
from attrwalk_stream.formats.files import read_file
from attrwalk_stream.formats.lines import LineReader
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.formats.text import as_text, split_lines
from attrwalk_stream.ingest.batch import Progress
from attrwalk_stream.ingest.clock import Clock, with_unit
from attrwalk_stream.ingest.records import checked, stream_events
from attrwalk_stream.settings import Settings

LINES_ABOVE_THE_RECORDS = 30


def first_records(address: str, settings: Settings, count: int) -> pa.Table:
    require_source(address)
    clock = with_unit(None, settings.time_unit)
    if address.startswith("kafka:"):
        unseen = settings.model_copy(update={"group": None, "batch_size": count})
        with closing(open_source(address, unseen, Progress(clock), until_caught_up=True)) as source:
            batches = [source.next_batch()]
            while sum(len(batch.records) for batch in batches) < count and not batches[-1].is_last:
                batches.append(source.next_batch())
        records, clock = pa.concat_tables([batch.records for batch in batches]), batches[-1].clock
    elif address == STDIN:
        with as_text(sys.stdin.buffer, settings.encoding, "standard input") as text:
            lines = split_lines("".join(islice(text, count + LINES_ABOVE_THE_RECORDS)))
        raw = LineReader(settings, "standard input", is_stream=True).read(lines)
        records, clock = stream_events(raw, settings, clock)
    else:
        records, clock = checked(read_file(Path(address), settings), settings, clock, is_stream=False)
    return _shown(records[:count], clock or Clock(dated=False))


def _shown(records: pa.Table, clock: Clock) -> pa.Table:
    is_bad = flags(records["problem"].is_valid())
    columns = {name: records[name] for name in ("partition", "position", "src", "src_kind", "dst", "dst_kind")}
    columns["ts"] = pa.array([None if ts is None else clock.text(ts) for ts in records["ts"].to_pylist()], pa.string())
    ops = np.select([flags(records["attrs"].is_valid()), flags(records["is_delete"])], ["set", "delete"], "add")
    columns["op"] = pc.if_else(is_bad, None, pa.array(ops))
    columns |= {
        "weight": pc.if_else(is_bad, None, records["weight"]),
        "id": records["id"],
        "attrs": records["attrs"],
        "problem": records["problem"],
    }
    always = ("src", "dst", "ts", "problem")
    return pa.table(
        {name: column for name, column in columns.items() if name in always or column.null_count < len(column)}
    )
