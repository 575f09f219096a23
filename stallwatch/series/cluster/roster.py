"""Which brokers and controllers there are, and which of them are away."""

from msgspec import Struct, field

from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster.node import Node
from stallwatch.series.cluster.readings import of_controller
from stallwatch.series.pending import FORGET_AFTER, Pending
from stallwatch.series.slices import Slice

LINGER = 3
"""Intervals for which a node that has stopped may still seem to be there."""


class Roster(Struct, gc=False):
    nodes: dict[str, Node] = field(default_factory=dict)
    missing: float | None = None  # brokers, by the cluster's own count
    short: Pending = field(default_factory=Pending)  # of brokers, by that count
    active: float = 0
    full_strength: float = 0
    retired: float = 0  # brokers that were removed, but stay registered and fenced
    restarted_at: float = 0  # when a node last left or came back
    given_up: tuple[str, float] | None = None  # the last node that never came back, and when

    def absorb(self, piece: Slice, parts: dict[str, Slice], policy: Policy) -> None:
        busy = bool(piece.greatest(Broker.BYTES_IN))
        for name, own in parts.items():
            node = self.nodes.get(name) or self.nodes.setdefault(name, Node(piece.end))
            node.absorb(own, policy, busy)
            if node.away_since is not None:
                self._welcome(node, piece.end)
        for name in [name for name in self.nodes if name not in parts]:
            self._miss(name, piece)
        self._count(piece)

    def retire(self, piece: Slice, policy: Policy, keep_controllers: bool) -> None:
        """Forget what was removed on purpose. Called only while no partition lacks a replica."""
        removed = self.short.lasted(policy.pause) is not None
        if removed:
            self.full_strength = self.active
            self.retired = of_controller(piece, Broker.FENCED_BROKERS) or 0
        for name, since in self.away().items():
            node = self.nodes[name]
            done = node.is_broker and (
                removed or (node.drained and piece.end - since >= policy.pause)
            )
            if (done or piece.end - since > FORGET_AFTER) and not (
                keep_controllers and node.is_controller
            ):
                del self.nodes[name]
                self.given_up = name, piece.end

    def present(self) -> dict[str, Node]:
        return {name: node for name, node in self.nodes.items() if node.away_since is None}

    def brokers(self) -> dict[str, Node]:
        return {name: node for name, node in self.present().items() if node.is_broker}

    def away(self) -> dict[str, float]:
        """Since when, the latest to leave first."""
        away = {name: n.away_since for name, n in self.nodes.items() if n.away_since is not None}
        return away and dict(sorted(away.items(), key=lambda item: -item[1]))

    def _welcome(self, node: Node, now: float) -> None:
        node.away_since, node.returned_at, self.restarted_at = None, now, now
        self.short = Pending()  # the next broker of a rolling restart gets its own time

    def _miss(self, name: str, piece: Slice) -> None:
        node = self.nodes[name]
        if not (node.is_broker or node.is_controller):
            del self.nodes[name]
            return
        if node.away_since is None:
            node.away_since = self.restarted_at = piece.end
        elif not piece.seconds:
            node.away_since = piece.end  # nobody knows what it did during a gap in the data
        after = max(node.first_seen + piece.interval, node.away_since - LINGER * piece.interval)
        for heir in self.present().values():
            alike = (heir.is_broker, heir.is_controller) == (node.is_broker, node.is_controller)
            if alike and heir.is_newcomer and heir.first_seen > after:
                heir.is_newcomer, heir.outages = False, node.outages
                self._welcome(heir, piece.end)
                del self.nodes[name]
                return

    def _count(self, piece: Slice) -> None:
        shortfalls = []
        # In ZooKeeper mode every broker but the controller counts none.
        self.active = of_controller(piece, Broker.ACTIVE_BROKERS) or 0
        if self.active:
            self.full_strength = max(self.full_strength, self.active)
            shortfalls.append(self.full_strength - self.active)
        if (fenced := of_controller(piece, Broker.FENCED_BROKERS)) is not None:
            self.retired = min(self.retired, fenced)
            shortfalls.append(fenced - self.retired)
        self.missing = max(shortfalls, default=None)
        self.short.mark(None if self.missing is None else self.missing > 0, piece)
