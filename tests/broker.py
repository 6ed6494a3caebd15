"""Starts the real Kafka broker of infra/kafka."""

import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

RUN = Path(__file__).parent.parent / "infra" / "kafka" / "run"


def missing_tools():
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    return missing and f"the Kafka broker needs {' and '.join(missing)} on PATH"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_ready(address):
    try:
        with closing(KafkaAdminClient(bootstrap_servers=address, bootstrap_timeout_ms=1_000)) as admin:
            return bool(admin.describe_cluster()["brokers"])
    except KafkaError:
        return False


@contextmanager
def running_broker(folder):
    port, log = free_port(), folder / "broker.log"
    with log.open("w") as output:
        process = subprocess.Popen([RUN, folder, str(port)], stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + 600  # the first start downloads the jars
        while not _is_ready(f"127.0.0.1:{port}"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()}")
            time.sleep(0.3)
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
