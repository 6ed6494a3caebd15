"""Real clusters on loopback that are too slow for the tests, and the command that reads from them."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress

import pandas as pd

from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import SourceError
from benchmarks.streams import DATA
from tests.support.broker import RUN, free_port
from tests.support.oracles import assert_orbits_equal_orca
from tests.support.servers import eventually

MESSAGES = DATA / "temporal" / "CollegeMsg.txt.gz"
ATTRWALK = [sys.executable, "-m", "attrwalk_stream"]
JAVA = ["java", "-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]


class Server:
    """A Java server with its settings and its log in a folder of its own."""

    def __init__(self, folder, classpath, main, settings):
        folder.mkdir()
        self.settings, self._log = folder / "server.properties", folder / "server.log"
        self.settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.java, self._main, self.process = [*JAVA, "-cp", classpath], main, None

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen([*self.java, self._main, self.settings], stdout=log, stderr=log)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def _classpath(pom, folder):
    command = ["mvn", "--batch-mode", "--quiet", "--file", RUN.with_name(pom), "dependency:build-classpath"]
    subprocess.run([*command, f"-Dmdep.outputFile={folder / 'classpath'}"], check=True)
    return (folder / "classpath").read_text()


def live_brokers(servers):
    with suppress(SourceError), closing(Topic(servers, "any").admin()) as admin:
        return len(admin._manager.cluster.brokers())
    return 0


@contextmanager
def oldest_broker(folder):
    """Kafka 2.8 with ZooKeeper. Yields its address."""
    classpath, port, address = _classpath("pom-2.8.xml", folder), free_port(), f"127.0.0.1:{free_port()}"
    keeping = {"dataDir": folder / "zookeeper", "clientPortAddress": "127.0.0.1", "clientPort": port}
    keeping["admin.enableServer"] = "false"
    settings = {"zookeeper.connect": f"127.0.0.1:{port}", "listeners": f"PLAINTEXT://{address}"}
    settings |= {"log.dirs": folder / "data", "offsets.topic.replication.factor": 1, "offsets.topic.num.partitions": 1}
    zookeeper = Server(folder / "zookeeper", classpath, "org.apache.zookeeper.server.ZooKeeperServerMain", keeping)
    with closing(zookeeper), closing(Server(folder / "broker", classpath, "kafka.Kafka", settings)) as broker:
        zookeeper.start()
        broker.start()
        eventually(lambda: live_brokers(address))
        yield address


@contextmanager
def three_brokers(folder):
    """The latest Kafka, with a controller apart so that any broker may go. Yields addresses, and brokers by id."""
    classpath, controller = _classpath("pom.xml", folder), f"127.0.0.1:{free_port()}"
    addresses = {number: f"127.0.0.1:{free_port()}" for number in (1, 2, 3)}
    common = {
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
        "controller.quorum.voters": f"0@{controller}",
        "default.replication.factor": 3,
        "offsets.topic.num.partitions": 1,
        "broker.session.timeout.ms": 6_000,
        "broker.heartbeat.interval.ms": 1_000,
        "unclean.leader.election.interval.ms": 1_000,
    }
    with ExitStack() as running:
        servers = {}
        for number in range(4):
            role = "broker" if number else "controller"
            listener = f"PLAINTEXT://{addresses[number]}" if number else f"CONTROLLER://{controller}"
            own = {
                "node.id": number,
                "process.roles": role,
                "listeners": listener,
                "log.dirs": folder / f"data-{number}",
            }
            server = servers[number] = Server(folder / str(number), classpath, "kafka.Kafka", common | own)
            formatting = ["kafka.tools.StorageTool", "format", "--cluster-id=YmVuY2htYXJrLWNsdXN0ZQ", "--config"]
            subprocess.run([*server.java, *formatting, server.settings], check=True, capture_output=True)
            running.enter_context(closing(server)).start()
        eventually(lambda: live_brokers(",".join(addresses.values())) == 3, 300)
        yield ",".join(addresses.values()), {number: servers[number] for number in addresses}


def attrwalk(*arguments):
    return json.loads(subprocess.check_output([*ATTRWALK, *map(str, arguments), "--json"]))


def catch_up(source, store, *options):
    return attrwalk("run", source, "--store", store, "--no-prefect", "--until-caught-up", *options)


@contextmanager
def following(source, store, *options):
    """Yields a continuous run, whose messages go to the store's name with .log."""
    command = [*ATTRWALK, "run", str(source), "--store", store, "--no-prefect", *options]
    with store.with_suffix(".log").open("a") as log, subprocess.Popen(command, stderr=log, stdout=log) as run:
        try:
            yield run
        finally:
            run.terminate()


def main_job(servers, folder):
    """Sends CollegeMsg through three partitions into a store, and checks its counts, its orbits and its results."""
    file, topic, results = MESSAGES, Topic(servers, "messages"), Topic(servers, "surprises")
    attrwalk("produce", file, topic)
    status = catch_up(topic, store := folder / "store", "--surprise-topic", results.name)
    assert [status[name] for name in ("events", "nodes", "edges", "late")] == [59_835, 1_899, 13_838, 0]
    assert catch_up(topic, store)["new_events"] == 0
    subprocess.run([*ATTRWALK, "export", "attributes", "--store", store, "-o", folder / "orbits.parquet"], check=True)
    messages = pd.read_csv(file, sep=" ", header=None)
    assert_orbits_equal_orca(pd.read_parquet(folder / "orbits.parquet").set_index("node"), messages[0], messages[1])
    assert sum(results.present_end()[1].values()) == 59_835
    return status
