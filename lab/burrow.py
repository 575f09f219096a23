"""Burrow, watching a cluster live with its default evaluation settings."""

import json
import time

from lab.testbed import SCRAPE, Testbed
from rigs.jars import jars, java
from rigs.kafka import Cluster
from rigs.process import HOST, Process, answers, fetch, free_port, program, scratch

# Debian's Burrow 1.2 cannot decode the offset records of Kafka 4.1, and sees no group there.
# This release also brings the ZooKeeper server that Burrow needs for itself.
KAFKA_FOR_BURROW = "3.9.1"

CONFIG = """
[general]
pidfile = "burrow.pid"
[zookeeper]
servers = ["{host}:{zookeeper}"]
[client-profile.lab]
kafka-version = "2.0.0"
[cluster.lab]
class-name = "kafka"
servers = {brokers}
client-profile = "lab"
[consumer.lab]
class-name = "kafka"
cluster = "lab"
servers = {brokers}
client-profile = "lab"
[httpserver.lab]
address = "{host}:{port}"
"""


def watch_with_burrow(testbed: Testbed, cluster: Cluster, group: str) -> None:
    folder, zookeeper, port = testbed.start(scratch("burrow")), free_port(), free_port()
    (folder / "zoo.cfg").write_text(
        f"dataDir={folder}\nclientPortAddress={HOST}\nclientPort={zookeeper}\n"
        "admin.enableServer=false\n"
    )
    server = [*java(jars(KAFKA_FOR_BURROW)), "org.apache.zookeeper.server.ZooKeeperServerMain"]
    log = folder / "zoo.log"  # its port opens before it serves; this line comes after
    testbed.start(Process([*server, "zoo.cfg"], log, lambda: "checkIntervalMs" in log.read_text()))

    brokers = json.dumps(cluster.bootstrap.split(","))
    config = CONFIG.format(host=HOST, zookeeper=zookeeper, brokers=brokers, port=port)
    (folder / "burrow.toml").write_text(config)
    url = f"http://{HOST}:{port}/v3/kafka/lab/consumer/{group}/lag"
    testbed.start(
        Process([program("Burrow", "burrow")], folder / "burrow.log", lambda: answers(url))
    )

    def ask() -> None:
        testbed.capture("burrow.jsonl", ts=time.time(), **json.loads(fetch(url))["status"])

    testbed.every(SCRAPE, ask)
