"""What is remembered of a worker's memory, a database's connections, or a Redis server."""

from math import inf

from msgspec import Struct, field

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import DAY, Policy
from stallwatch.schemas.vocabulary import Resource
from stallwatch.series.history import History
from stallwatch.series.memory import Memory
from stallwatch.series.pending import Pending
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.slices import Slice

NEARLY_FULL = 0.9
"""Of connections or of a core. The rest is taken by the next deploy or the next burst."""
RELIEVED = 0.8


class Pool(Struct):
    """One process's connections to the database."""

    size: float | None = None
    busy: float | None = None
    waiting: float = 0
    starved: Pending = field(default_factory=Pending)


class ResourceHistory(History):
    now: float = 0
    memory: Memory = field(default_factory=Memory)
    pools: dict[str, Pool] = field(default_factory=dict)
    connections: float | None = None
    max_connections: float | None = None
    crowded: Pending = field(default_factory=Pending)
    cpu: float | None = None  # share of one core
    commands: float | None = None  # a second
    pegged: Pending = field(default_factory=Pending)
    found_at: dict[str, float] = field(default_factory=dict)  # by detector

    def absorb(self, piece: Slice, policy: Policy, shared: SharedSignals) -> None:
        self.now = piece.end
        self.memory.absorb(piece, policy)
        self._read_pools(piece)

        self.connections = max(_sums(piece, Resource.CONNECTIONS).values(), default=None)
        self.max_connections = piece.greatest(Resource.MAX_CONNECTIONS) or self.max_connections
        known = self.connections is not None and self.max_connections
        _mark(self.crowded, (self.connections or 0) / known if known else None, piece)

        self.cpu = _main_thread_share(piece)
        commands = piece.events(Resource.COMMANDS)
        self.commands = commands / piece.seconds if commands and piece.seconds else None
        _mark(self.pegged, self.cpu, piece)

    def must_move(self, piece: Slice, since: float, was_noisy: bool, shared: SharedSignals) -> bool:
        """To be asked for its numbers is itself a command to Redis."""
        return was_noisy and piece.has(Resource.COMMANDS)

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        self.found_at |= {finding.detector: self.now for finding in findings}

    def vitals(self) -> Facts:
        known = {
            "memory_bytes": self.memory.used,
            "memory_limit_bytes": self.memory.limit,
            "connections": self.connections,
            "max_connections": self.max_connections,
        }
        return {name: value for name, value in known.items() if value is not None}

    def well(self, policy: Policy) -> bool:
        if self.now in self.found_at.values() or any(each.unsettled for each in self._conditions()):
            return False
        found = [self.found_at.get(name, 0) for name in ("memory_growth", "memory_kills")]
        if self.now - max(found) > DAY:
            return True
        # A restart empties the memory and cures nothing, so it must stay level for a while.
        memory = self.memory
        if memory.used is None or self.now - max(found) < 6 * policy.pause:
            return False
        climb = memory.growth.climb()
        return climb is None or memory.used + climb.pace * DAY < (memory.limit or inf)

    def troubled_since(self, policy: Policy) -> float | None:
        return min((s.since for s in self._conditions() if s.since is not None), default=None)

    def should_report(self) -> bool:
        """Workers and their pools come and go with every deploy. Servers stay."""
        return self.connections is not None or self.cpu is not None

    def _conditions(self) -> list[Pending]:
        return [self.crowded, self.pegged, *(pool.starved for pool in self.pools.values())]

    def _read_pools(self, piece: Slice) -> None:
        signals = (Resource.POOL_SIZE, Resource.POOL_BUSY, Resource.POOL_WAITING)
        sizes, busy, waiting = (_sums(piece, signal) for signal in signals)
        self.pools = {name: self.pools.get(name, Pool()) for name in sorted(sizes | busy | waiting)}
        for name, pool in self.pools.items():
            pool.size, pool.busy = sizes.get(name), busy.get(name)
            pool.waiting = waiting.get(name, 0)
            pool.starved.mark(pool.waiting > 0 if name in waiting else None, piece)


def _sums(piece: Slice, signal: str) -> dict[str, float]:
    sums: dict[str, float] = {}
    for instance, _, value in piece.readings(signal):
        sums[instance] = sums.get(instance, 0) + value
    return sums


def _mark(condition: Pending, share: float | None, piece: Slice) -> None:
    least = RELIEVED if condition.unsettled else NEARLY_FULL
    condition.mark(None if share is None else share >= least, piece)


def _main_thread_share(piece: Slice) -> float | None:
    readings = piece.readings(Resource.CPU_SECONDS)
    main = [reading for reading in readings if reading.labels.get("thread") == "main"]
    if not readings or not piece.seconds:
        return None
    share = sum(reading.value for reading in main or readings) / piece.seconds
    # A process well over one core has I/O threads, which hide how busy the main one is.
    return min(share, 1) if main or share < 1.2 else None
