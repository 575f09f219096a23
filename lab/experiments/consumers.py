"""A consumer group on three brokers, with Burrow watching it too."""

import threading

from lab.burrow import KAFKA_FOR_BURROW, watch_with_burrow
from lab.experiments.brokers import TOPIC, produce, start_cluster, watch
from lab.testbed import CLUSTER, FAULT, Testbed, experiment
from rigs.process import Process

GROUP = "invoicing"
# The slowest published lag rules wait 15 minutes, and must get their chance.
LONG_FAULT = 17 * 60.0


class Group:
    def __init__(self, testbed: Testbed, members: int) -> None:
        self.testbed, self.fix = testbed, testbed.folder / "fixed"
        self.cluster = start_cluster(testbed, version=KAFKA_FOR_BURROW)
        self.idle = threading.Event()
        self.producer = produce(testbed, self.cluster, busy=lambda: not self.idle.is_set())
        self.members = [self.join() for _ in range(members)]
        watch_with_burrow(testbed, self.cluster, GROUP)
        watch(testbed, self.cluster)
        testbed.record(f"kafka+groups://{self.cluster.nodes[0].address()}?cluster={CLUSTER}")

    def join(self) -> Process:
        return self.testbed.worker("consumer.py", self.cluster.bootstrap, TOPIC, GROUP, self.fix)


@experiment
def consumer_killed(testbed: Testbed) -> None:
    """A group's only member gets SIGKILL."""
    (member,) = Group(testbed, members=1).members
    with testbed.fault(GROUP, "consumers_stopped"):
        member.kill()
        testbed.wait(LONG_FAULT)
        member.start()


@experiment
def consumer_stuck_on_record(testbed: Testbed) -> None:
    """A member retries one malformed record for ever. Its other partitions go on."""
    group, partition = Group(testbed, members=2), 4
    with testbed.fault(GROUP, "partition_stuck", f"{TOPIC}/{partition}"):
        group.producer.produce(TOPIC, b"malformed", partition=partition)
        testbed.wait(LONG_FAULT)
        group.fix.touch()


@experiment
def consumer_rebalance(testbed: Testbed) -> None:
    """A member joins, one leaves, and one is killed, whose partitions wait out its session."""
    group = Group(testbed, members=2)
    with testbed.harmless():
        group.join()
        testbed.wait(60)
        group.members[0].stop()
        testbed.wait(60)
        group.members[1].kill()
        testbed.wait(60)


@experiment
def kafka_idle(testbed: Testbed) -> None:
    """Traffic ends for good, with the group caught up and still connected."""
    group = Group(testbed, members=2)
    with testbed.harmless():
        group.idle.set()
        testbed.wait(FAULT)
