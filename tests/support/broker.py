"""Starts the real Kafka broker of infra/kafka."""

import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

RUN = Path(__file__).parents[2] / "infra" / "kafka" / "run"
USER, PASSWORD = "reader", "correct-horse-battery"
UNSIGNED_TOKENS = (
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
    'unsecuredLoginStringClaim_sub="broker";'
)
"""Kafka's own validator for tests, which checks a token's claims and expiry, but no signature."""


def missing_tools():
    missing = [tool for tool in ("java", "mvn", "openssl") if not shutil.which(tool)]
    if missing:
        return f"the Kafka broker needs {' and '.join(missing)} on PATH"
    about = subprocess.check_output(["mvn", "--batch-mode", "--version"], text=True)
    major, minor, java = map(int, re.search(r"Maven (\d+)\.(\d+).*Java version: (\d+)", about, re.DOTALL).groups())
    return None if (major, minor) >= (3, 10) and java >= 25 else "the Kafka broker needs Java 25 and Maven 3.10"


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


class Broker:
    """It listens in plain text at `address`, and with SASL over TLS at `secure_address`."""

    def __init__(self, folder):
        self.folder, self._port = folder, free_port()
        self.address, self.secure_address = f"127.0.0.1:{self._port}", f"127.0.0.1:{free_port()}"
        self.certificate, key = folder / "certificate.pem", folder / "key.pem"
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*command.split(), "-keyout", key, "-out", self.certificate], check=True, capture_output=True)
        key.write_text(key.read_text() + self.certificate.read_text())
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address}"
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        (folder / "extra.properties").write_text(
            f"listeners={listeners},CONTROLLER://127.0.0.1:@CONTROLLER@\nadvertised.listeners={listeners}\n"
            f"ssl.keystore.type=PEM\nssl.keystore.location={key}\nsasl.enabled.mechanisms=PLAIN,OAUTHBEARER\n"
            f"listener.name.sasl_ssl.plain.sasl.jaas.config={login}\n"
            f"listener.name.sasl_ssl.oauthbearer.sasl.jaas.config={UNSIGNED_TOKENS}\n"
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms=3600000\n"  # a session ends with its token
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n"
            "super.users=User:ANONYMOUS\nallow.everyone.if.no.acl.found=true\n"
            "broker.session.timeout.ms=3000\nbroker.heartbeat.interval.ms=500\n"  # a killed broker may return sooner
        )

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            self._process = subprocess.Popen([RUN, self.folder, str(self._port)], stdout=output, stderr=output)
        deadline = time.monotonic() + 600  # the first start downloads the jars
        while not _is_ready(self.address):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()}")
            time.sleep(0.3)

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def running_broker(folder):
    broker = Broker(folder)
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()


def records_in(topic):
    """The keys and JSON values that a topic holds."""
    _, ends = topic.present_end()
    with closing(KafkaConsumer(bootstrap_servers=topic.servers, auto_offset_reset="earliest")) as consumer:
        consumer.assign([TopicPartition(topic.name, number) for number in ends])
        return [(record.key, json.loads(record.value)) for record in islice(consumer, sum(ends.values()))]


def event(src, dst, **more):
    return json.dumps({"src": src, "dst": dst, **more}).encode()


def send(topic, values, partition=0, key=b"key", headers=None, **options):
    topic.create_if_missing(partitions=3)
    with closing(KafkaProducer(bootstrap_servers=topic.servers, **options)) as producer:
        for receipt in [producer.send(topic.name, value, key, headers, partition) for value in values]:
            receipt.get(timeout=60)
