"""Three KRaft brokers under a light, steady load, seen through their JMX exporters."""

import random
import re
import signal
from collections.abc import Callable, Sequence

from confluent_kafka import Consumer, Producer

from lab.jolokia import watch_with_jolokia
from lab.slow_link import Links
from lab.testbed import CLUSTER, FAULT, Testbed, experiment
from rigs.kafka import BOTH_ROLES, Cluster, Node, kafka_cluster
from rigs.process import fetch, wait_until

TOPIC, PARTITIONS = "orders", 6
COMBINED = (BOTH_ROLES,) * 3
SEPARATE = ("broker",) * 3 + ("controller",) * 3


def name(node: Node) -> str:
    return f"kafka-{node.id}"


def start_cluster(testbed: Testbed, roles: Sequence[str] = COMBINED, **options) -> Cluster:
    cluster = testbed.start(kafka_cluster(roles, **options))
    safe = {"min.insync.replicas": "2"}
    cluster.create_topic(TOPIC, PARTITIONS, replication_factor=3, config=safe)
    return cluster


def produce(
    testbed: Testbed,
    cluster: Cluster,
    topic: str = TOPIC,
    partitions: int = PARTITIONS,
    busy: Callable[[], bool] = lambda: True,
) -> Producer:
    """About 20 records of 500 bytes a second, each acknowledged by every in-sync replica."""
    producer = Producer({"bootstrap.servers": cluster.bootstrap, "acks": "all", "log_level": 0})

    def send() -> None:
        for _ in range(random.randint(14, 26) if busy() else 0):
            producer.produce(topic, random.randbytes(500), partition=random.randrange(partitions))
        producer.poll(0)

    testbed.every(1, send)
    return producer


def watch(testbed: Testbed, cluster: Cluster) -> None:
    for node in cluster.nodes:
        testbed.scrape("kafka", f"{name(node)}:9404", node.metrics_url)


def busy_cluster(testbed: Testbed, roles: Sequence[str] = COMBINED, **options) -> Cluster:
    cluster = start_cluster(testbed, roles, **options)
    produce(testbed, cluster)
    reader = Consumer({"bootstrap.servers": cluster.bootstrap, "group.id": "audit", "log_level": 0})
    reader.subscribe([TOPIC])
    testbed.every(1, lambda: reader.consume(10_000, timeout=0))
    watch(testbed, cluster)
    return cluster


def active_controller(cluster: Cluster) -> Node:
    active = re.compile(rb"^kafka_controller_kafkacontroller_activecontrollercount 1", re.M)
    return next(node for node in cluster.nodes if active.search(fetch(node.metrics_url)))


def kill_for_a_while(testbed: Testbed, *nodes: Node, seconds: float = FAULT) -> None:
    for node in nodes:
        node.kill()
    testbed.wait(seconds)
    for node in nodes:
        node.start()


@experiment
def kafka_broker_killed(testbed: Testbed) -> None:
    """One broker gets SIGKILL."""
    victim = busy_cluster(testbed).nodes[1]
    with testbed.fault(CLUSTER, "broker_down", name(victim)):
        kill_for_a_while(testbed, victim)


@experiment
def kafka_broker_frozen_jolokia(testbed: Testbed) -> None:
    """One broker gets SIGSTOP, so its connections stay open. Recorded through Jolokia."""
    cluster = busy_cluster(testbed, jolokia=True)
    for node in cluster.nodes:
        watch_with_jolokia(testbed, name(node), node.jolokia_url)
    victim = cluster.nodes[0]
    with testbed.fault(CLUSTER, "broker_down", name(victim)):
        victim.send(signal.SIGSTOP)
        testbed.wait(FAULT)
        victim.send(signal.SIGCONT)


@experiment
def kafka_follower_slow(testbed: Testbed) -> None:
    """One broker stays registered, but its replication link carries less than is produced."""
    links = testbed.start(Links())
    follower = busy_cluster(testbed, peer_port=links.relay).nodes[2]
    with testbed.fault(CLUSTER, "replica_lagging", name(follower)):
        links.slow_follower = follower.id
        testbed.wait(FAULT + 150)  # it takes about two minutes to fall out of sync
        links.slow_follower = None


@experiment
def kafka_log_dir_unusable(testbed: Testbed) -> None:
    """One of a broker's two log directories is replaced by a plain file."""
    broker = busy_cluster(testbed).nodes[0]
    disk = broker.log_dirs[1]
    with testbed.fault(CLUSTER, "log_dir_offline", name(broker)):
        aside = disk.rename(disk.with_suffix(".aside"))
        disk.touch()
        testbed.wait(FAULT)
        broker.stop()  # Kafka takes a directory back only at a restart
        disk.unlink()
        aside.rename(disk)
        broker.start()


@experiment
def kafka_partitions_leaderless(testbed: Testbed) -> None:
    """A broker is killed that holds the only copy of two partitions."""
    cluster = busy_cluster(testbed)
    cluster.create_topic("clicks", 6, replica_assignment=[[1], [2], [3]] * 2)
    produce(testbed, cluster, "clicks")
    victim = cluster.nodes[2]
    with testbed.fault(CLUSTER, "partitions_offline", name(victim)):
        kill_for_a_while(testbed, victim)


@experiment
def kafka_unclean_election(testbed: Testbed) -> None:
    """A leader is killed just after its only follower fell out of sync, and the follower wins."""
    links = testbed.start(Links())
    cluster = busy_cluster(testbed, peer_port=links.relay)
    _, leader, follower = cluster.nodes
    risky = {"unclean.leader.election.enable": "true"}
    cluster.create_topic("clicks", 1, replica_assignment=[[leader.id, follower.id]], config=risky)
    produce(testbed, cluster, "clicks", partitions=1)
    admin = cluster.admin()

    def in_sync() -> list[int]:
        return admin.list_topics("clicks", timeout=30).topics["clicks"].partitions[0].isrs

    with testbed.fault(CLUSTER, "unclean_election"):
        links.slow_follower = follower.id
        wait_until(lambda: in_sync() == [leader.id], "the follower to fall behind", FAULT)
        leader.kill()
        links.slow_follower = None
        testbed.wait(45)
        leader.start()


@experiment
def kafka_quorum_lost(testbed: Testbed) -> None:
    """Two of three dedicated controllers are killed. The brokers stay up."""
    cluster = busy_cluster(testbed, SEPARATE)
    with testbed.fault(CLUSTER, "no_controller"):
        active = active_controller(cluster)
        standby = next(node for node in cluster.nodes[3:] if node is not active)
        kill_for_a_while(testbed, active, standby)


@experiment
def kafka_rolling_restart(testbed: Testbed) -> None:
    """Each broker in turn shuts down cleanly, is away for a minute, and gets one to catch up."""
    cluster = busy_cluster(testbed)
    with testbed.harmless():
        for node in cluster.nodes:
            node.stop()
            testbed.wait(60)
            node.start()
            testbed.wait(60)


@experiment
def kafka_controller_failover(testbed: Testbed) -> None:
    """The active one of three dedicated controllers is killed, and is back in a minute."""
    cluster = busy_cluster(testbed, SEPARATE)
    with testbed.harmless():
        kill_for_a_while(testbed, active_controller(cluster), seconds=60)
