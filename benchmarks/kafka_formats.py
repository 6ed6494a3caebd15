"""The rate of ingest from Kafka for each format of the schema registry, as a share of plain JSON's.

python -m benchmarks.kafka_formats
"""

import json
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from attrwalk_stream.connectors.kafka.producer import open_producer, send_all
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.orchestration.loop import Job, ingest
from attrwalk_stream.system.tuning import tuned_for_reading_ahead
from benchmarks.brokers import MESSAGES
from benchmarks.speed_streams import warm_up
from tests.support.broker import running_broker
from tests.support.serializers import FIELDS, as_json, in_avro, in_protobuf, payments
from tests.support.stand_ins import Registry

ROUNDS = 2


def rows():
    """CollegeMsg's graph and times, in nested records with a decimal, a UUID and an enum."""
    messages = pd.read_csv(MESSAGES, sep=" ", header=None).to_numpy().tolist()
    return [
        row | {"payer": {"id": src}, "payee": {"id": dst}, "at": datetime.fromtimestamp(ts, UTC)}
        for row, (src, dst, ts) in zip(payments(len(messages)), messages, strict=True)
    ]


def in_json(registry, topic, rows):
    return [json.dumps(as_json(row)).encode() for row in rows]


if __name__ == "__main__":
    warm_up()
    events, formats = rows(), {"JSON": in_json, "Avro": in_avro, "Protobuf": in_protobuf}
    seconds = {name: [] for name in formats}
    with TemporaryDirectory() as scratch, running_broker(Path(scratch)) as broker, Registry() as registry:
        for name, write in formats.items():
            (topic := Topic(broker.address, name)).create_if_missing(1)
            with closing(open_producer(topic)) as producer:
                send_all(producer, topic, [(None, value) for value in write(registry, name, events)])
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
