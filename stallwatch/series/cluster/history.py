"""Everything that is remembered of one Kafka cluster."""

from math import inf

from msgspec import field

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import disk
from stallwatch.series.cluster.gauge import Flow, Gauge
from stallwatch.series.cluster.quorum import Quorum
from stallwatch.series.cluster.readings import add, by_instance, total
from stallwatch.series.cluster.replication import Replication
from stallwatch.series.cluster.roster import LINGER, Roster
from stallwatch.series.history import History
from stallwatch.series.pending import Pending
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.slices import Slice

TRICKLES = {Broker.BYTES_IN: 10_000, Broker.BYTES_OUT: 10_000, Broker.REQUESTS: 50}
"""A second. An idle cluster's heartbeats and polls come to less."""
SMALLEST_QUORUM = 3
FENCING = 30
"""Seconds within which a controller notices a dead broker: 9 in KRaft, 18 with ZooKeeper."""


class ClusterHistory(History):
    now: float = 0
    interval: float = 0
    roster: Roster = field(default_factory=Roster)
    replication: Replication = field(default_factory=Replication)
    quorum: Quorum = field(default_factory=Quorum)
    disks: list[disk.Disk] = field(default_factory=list)
    flows: dict[str, Flow] = field(default_factory=dict)
    lopsided: Pending = field(default_factory=Pending)  # leadership
    disturbed_at: float = 0  # when a broker was last known to be down
    harmed_at: float = 0  # when a partition last lacked a replica
    faulty_until: float = 0
    filling: bool = False  # a disk was, when disks last reported

    def absorb(self, piece: Slice, policy: Policy, shared: SharedSignals) -> None:
        self.now, self.interval = piece.end, piece.interval
        self.disks = disk.read_disks(self.disks, piece, policy)
        parts = by_instance(piece)
        self.roster.absorb(piece, parts, policy)
        self.replication.absorb(piece, parts)
        self.quorum.absorb(piece, policy, self._unheard_controllers)
        if self.replication.under_replicated == 0 and self.replication.harmed_since is None:
            self.roster.retire(piece, policy, keep_controllers=not self.quorum.active)
        if self.replication.harmed_since is not None:
            self.harmed_at = self.now
        down = self.down()
        for name in down:
            self.roster.nodes[name].note_outage()
        if self.roster.missing or down:
            self.disturbed_at = self.now
        self.disturbed_at = max(self.disturbed_at, self.roster.restarted_at)

        for signal, trickle in TRICKLES.items():
            if not piece.has(signal) and signal not in self.flows:
                continue
            events = add([total(own, signal) for own in parts.values()])
            rate = events / piece.seconds if events is not None and piece.seconds else None
            flow = self.flows.get(signal) or self.flows.setdefault(signal, Flow())
            flow.read(rate, trickle, piece)
        leaders = self.leaders().values()
        most, fewest = (max(leaders), min(leaders)) if leaders else (0, 0)
        self.lopsided.mark(most - fewest >= 10 and most > 2 * fewest, piece)

    def must_move(self, piece: Slice, since: float, was_noisy: bool, shared: SharedSignals) -> bool:
        """Followers and consumers fetch even when nothing is written, and no traffic is so even."""
        fetches = piece.has(Broker.FETCH_REQUESTS) or any(
            each.labels.get("request", "").startswith("Fetch")
            for signal in (Broker.REQUESTS, Broker.TIMED_REQUESTS, Broker.TOTAL_MS)
            for each in piece.readings(signal)
        )
        return was_noisy and (fetches or any(map(piece.events, TRICKLES)))

    def down(self) -> dict[str, float]:
        """Brokers that do not report and that the cluster misses too, and since when."""
        down: dict[str, float] = {}
        if not (gone := self.roster.away()):
            return down
        away = [(name, at) for name, at in gone.items() if self.roster.nodes[name].is_broker]
        for place, (name, since) in enumerate(away):
            if (onset := self._harm_on_leaving(since)) is not None:
                down[name] = max(since, onset)
            elif place < (self.roster.missing or 0):
                down[name] = max(since, self.roster.short.since or since)
        return down

    def leaders(self) -> dict[str, float]:
        counts = {name: n.counts.get(Broker.LEADERS) for name, n in self.roster.brokers().items()}
        return {name: count for name, count in counts.items() if count is not None}

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        self.learn_nothing(findings, policy)
        if {each.detector for each in findings} <= {"traffic_shift", "disk_growth", "node_silent"}:
            for gauge in self._gauges():
                gauge.learn()

    def learn_nothing(self, findings: list[Finding], policy: Policy) -> None:
        found = {finding.detector for finding in findings} - {"traffic_shift"}
        if "disk_growth" in found or any(each.seen == self.now for each in self.disks):
            self.filling = "disk_growth" in found
        if found:
            # A trend that hovers at its threshold must not resolve and page again.
            linger = 6 * policy.pause if self.filling else 0
            self.faulty_until = max(self.faulty_until, self.now + linger)

    def vitals(self) -> Facts:
        known = {
            "under_replicated_partitions": self.replication.under_replicated,
            "under_min_isr_partitions": self.replication.under_min_isr,
            "offline_partitions": self.replication.offline,
            "disturbed_at": self.disturbed_at,
            "harmed_at": self.harmed_at,
        }
        facts: Facts = {name: value for name, value in known.items() if value}
        if down := sorted(self.down()):
            facts["brokers_down"] = down
        if self.roster.given_up:
            facts["given_up"], facts["given_up_at"] = self.roster.given_up
        return facts

    def well(self, policy: Policy) -> bool:
        return (
            self.now > self.faulty_until
            and not (self.roster.away() or self.filling)
            and self.troubled_since(policy) is None
            # What went high only afterwards, as a restarted broker does, is no part of the fault.
            and all((gauge.high.since or inf) > self.faulty_until for gauge in self._gauges())
        )

    def troubled_since(self, policy: Policy) -> float | None:
        """Only of what can stall clients, since their incidents are put down to it."""
        replication, quorum = self.replication, self.quorum
        conditions = [replication.behind, replication.unwritable, replication.leaderless]
        conditions += [quorum.headless, quorum.split, self.roster.short]
        conditions += [node.dead_disk for node in self.roster.nodes.values()]
        onsets = [each.since for each in conditions if each.since is not None]
        return min(onsets, default=None)

    def should_report(self) -> bool:
        return True  # brokers report even when idle

    def _gauges(self) -> list[Gauge]:
        nodes = self.roster.present().values()
        own = [gauge for node in nodes for gauge in node.gauges()]
        return [self.quorum.elections, self.quorum.queue, *own]

    def _harm_on_leaving(self, away_since: float) -> float | None:
        """When partitions lost replicas, if a departure at this time explains it."""
        onset, slack = self.replication.harmed_since, LINGER * self.interval + FENCING
        if onset is None or onset > away_since + slack:
            return None
        if onset >= away_since - slack:
            return onset
        return away_since if self.roster.missing is None else None

    def _unheard_controllers(self) -> int:
        """A majority that reports would have elected one of its own, unless another leads it."""
        nodes = self.roster.nodes
        unheard = sum(
            nodes[name].is_controller and self._harm_on_leaving(since) is None
            for name, since in self.roster.away().items()
        )
        reporting = [node for node in self.roster.present().values() if node.is_controller]
        if all(node.is_broker for node in reporting):
            never_scraped = min(self.roster.full_strength, SMALLEST_QUORUM) - len(nodes)
            if never_scraped > 0:
                return int(never_scraped)
        return unheard if unheard < len(reporting) else 0
