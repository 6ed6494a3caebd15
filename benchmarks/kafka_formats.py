"""The rate of ingest from Kafka for each format of the schema registry, as a share of plain JSON's.

python -m benchmarks.kafka_formats [long]

It reads CollegeMsg twice, or with `long` MathOverflow once, where learning takes a smaller share of the time.
"""

import json
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from attrwalk_stream.connectors.kafka.producer import open_producer, send_all
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.orchestration.loop import Job, ingest
from attrwalk_stream.system.tuning import tuned_for_reading_ahead
from benchmarks.brokers import MESSAGES
from benchmarks.speed_streams import AT_ONCE, mathoverflow, warm_up
from tests.support.broker import running_broker
from tests.support.serializers import FIELDS, as_json, in_avro, in_protobuf, payments
from tests.support.stand_ins import Registry

IS_LONG = "long" in sys.argv[1:]
ROUNDS = 1 if IS_LONG else 2


def rows():
    """A stream's graph and times, in nested records with a decimal, a UUID and an enum."""
    table = mathoverflow() if IS_LONG else pd.read_csv(MESSAGES, sep=" ", header=None)
    messages = table.to_numpy(int).tolist()
    return [
        row | {"payer": {"id": src}, "payee": {"id": dst}, "at": datetime.fromtimestamp(ts, UTC)}
        for row, (src, dst, ts) in zip(payments(len(messages)), messages, strict=True)
    ]


def in_json(registry, topic, rows):
    return [json.dumps(as_json(row)).encode() for row in rows]


if __name__ == "__main__":
    warm_up()
    events, formats = rows(), {"JSON": in_json, "Avro": in_avro} | ({} if IS_LONG else {"Protobuf": in_protobuf})
    seconds = {name: [] for name in formats}
    with TemporaryDirectory() as scratch, running_broker(Path(scratch)) as broker, Registry() as registry:
        for name, write in formats.items():
            (topic := Topic(broker.address, name)).create_if_missing(1)
            with closing(open_producer(topic)) as producer:
                for values in batched(write(registry, name, events), AT_ONCE, strict=False):
                    send_all(producer, topic, [(None, value) for value in values])
        for turn in range(ROUNDS):
            for name in formats:
                settings = {"fields": FIELDS} | ({} if name == "JSON" else {"schema_registry": registry.url})
                job, started = (
                    Job(f"kafka://{broker.address}/{name}", f"{scratch}/{name}-{turn}", settings, True),
                    time.process_time(),
                )
                with tuned_for_reading_ahead():  # as the command is
                    outcome = ingest(job)
                assert outcome.new_events == len(events)
                seconds[name].append((time.process_time() - started, outcome.seconds))
    for name, taken in seconds.items():
        (cpu, wall), (by_cpu, by_wall) = np.min(taken, axis=0), np.min(seconds["JSON"], axis=0) / np.min(taken, axis=0)
        print(f"{name}: {cpu:.1f} CPU s and {wall:.1f} s; {by_cpu:.2f} and {by_wall:.2f} of JSON's rate")
