"""Previews how a source's first records would be parsed."""

from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.connectors.addresses import STDIN, open_source, require_source
from attrwalk_stream.formats.files import record_batches
from attrwalk_stream.formats.messages import Envelope
from attrwalk_stream.formats.raw import flags
from attrwalk_stream.ingest.batch import Progress
from attrwalk_stream.ingest.clock import Clock, with_unit
from attrwalk_stream.ingest.records import CHECKED, checked
from attrwalk_stream.ingest.topic_records import topic_name
from attrwalk_stream.settings import Settings


def first_records(address: str, settings: Settings, count: int) -> pa.Table:
    require_source(address)
    clock = with_unit(None, settings.time_unit)
    if address.startswith("kafka:") or address == STDIN:
        unseen = settings.model_copy(update={"group": None, "batch_size": count})
        with closing(open_source(address, unseen, Progress(clock), until_caught_up=True)) as source:
            batches = [source.next_batch()]
            while sum(len(batch.records) for batch in batches) < count and not batches[-1].is_last:
                batches.append(source.next_batch())
        records, clock = pa.concat_tables([batch.records for batch in batches]), batches[-1].clock
    else:
        records = CHECKED.empty_table()
        for raw in record_batches(address, settings):
            more, clock = checked(raw, settings, clock, is_stream=False)
            if len(records := pa.concat_tables([records, more])) >= count:
                break
    return _shown(records[:count], clock or Clock(dated=False), with_topics="," in topic_name(address))


def _shown(records: pa.Table, clock: Clock, with_topics: bool) -> pa.Table:
    is_bad = flags(records["problem"].is_valid())
    topics = [topic and topic_name(topic) for topic in records["topic"].to_pylist()]
    decoded = [Envelope.unpacked(packed).decoded for packed in records["envelope"].to_pylist()]
    columns = {"topic": pa.array(topics, pa.string())} if with_topics else {}
    columns |= {name: records[name] for name in ("partition", "position", "src", "src_kind", "dst", "dst_kind")}
    columns["ts"] = pa.array([None if ts is None else clock.text(ts) for ts in records["ts"].to_pylist()], pa.string())
    ops = np.select([flags(records["attrs"].is_valid()), flags(records["is_delete"])], ["set", "delete"], "add")
    columns["op"] = pc.if_else(is_bad, None, pa.array(ops))
    columns |= {
        "weight": pc.if_else(is_bad, None, records["weight"]),
        "type": records["type"],
        "id": records["id"],
        "attrs": records["attrs"],
        "problem": records["problem"],
        "decoded": pa.array([text and text.decode(errors="replace") for text in decoded], pa.string()),
    }
    always = ("src", "dst", "ts", "problem")
    return pa.table(
        {name: column for name, column in columns.items() if name in always or column.null_count < len(column)}
    )
