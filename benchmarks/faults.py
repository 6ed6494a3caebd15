"""The full fault suite: 200 times kill -9 and 20 broker restarts, on a real broker.

python -m benchmarks.faults
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from attrwalk_stream.connectors.kafka.topic import Topic
from tests.support.broker import running_broker
from tests.support.faults import run_faults

KILLS, RESTARTS = 200, 20

if __name__ == "__main__":
    with TemporaryDirectory() as scratch, running_broker(Path(scratch)) as broker:
        moments = run_faults(broker, Topic(broker.address, "faults"), Path(scratch), KILLS, RESTARTS, 100)
    print(f"{KILLS} kills and {RESTARTS} broker restarts: no event lost or doubled, orbits equal to ORCA's,")
    print("and roles, vectors and scores equal to an undisturbed run's. The kills fell:")
    for moment, count in moments.most_common():
        print(f"{count:5} {moment}")
