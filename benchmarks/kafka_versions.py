"""The main job on Kafka 2.8. The tests run it on the latest release.

python -m benchmarks.kafka_versions
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from attrwalk_stream.connectors.kafka.topic import Topic
from benchmarks.brokers import main_job, oldest_broker

if __name__ == "__main__":
    with TemporaryDirectory() as scratch, oldest_broker(Path(scratch)) as address:
        status = main_job(address, Path(scratch))
        [position] = status["positions"].values()
        assert position["topic_id"] == Topic(address, "messages").identify()[1] != ""
        assert len(position["epochs"]) == 3
    print(f"Kafka 2.8: {status['events']:,} events and their results, with orbits equal to ORCA's.")
