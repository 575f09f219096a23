"""A simulated queue with its workers. Times are seconds from its start."""

import heapq
import itertools
import random
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from stallwatch.schemas.records import JobStep

MINUTE, HOUR, DAY = 60, 3600, 86400
KINDS = ("Invoice", "Resize", "Notify")
Events = Counter[tuple[str, str]]
"""By event and kind. The event `seconds` is the run time of what finished."""
Step = tuple[float, JobStep, int, str, int | None, int, float | None]
"""The time, event, job, kind, worker, attempt, and when its retry is due."""


@dataclass(frozen=True)
class Load:
    rate: float  # jobs a second
    workers: int
    service: float  # mean seconds
    failing: float = 0
    hung: bool = False
    extra: int = 0  # jobs queued at once, as this load begins
    kinds: tuple[str, ...] = KINDS
    broken: str = ""  # this kind always fails
    slow: str = ""  # this kind takes twelve times as long

    def but(self, **changes: Any) -> "Load":
        return replace(self, **changes)


@dataclass
class Run:
    until: float
    steps: list[Step] = field(default_factory=list)

    def every(self, interval: int) -> Iterator[tuple[int, Events, dict[str, int]]]:
        """Yields each interval's end, its events and the queue's state then."""
        steps, dead = deque(self.steps), 0
        waiting, running, retrying = (dict[int, float]() for _ in range(3))
        for end in range(interval, int(self.until) + 1, interval):
            events: Events = Counter()
            while steps and steps[0][0] <= end:
                at, event, job, kind, _, _, due = steps.popleft()
                events[event, kind] += 1
                if event == "queued":
                    waiting[job] = at
                elif event == "started":
                    waiting.pop(job, None)
                    retrying.pop(job, None)
                    running[job] = at
                else:
                    events["seconds", kind] += at - running.pop(job)  # type: ignore[assignment]
                    dead += event == "dead"
                    if due:
                        retrying[job] = due
            ready = [*waiting.values(), *(due for due in retrying.values() if due <= end)]
            state = {
                "waiting": len(ready),
                "running": len(running),
                "retrying": len(waiting) + len(retrying) - len(ready),
                "oldest_age": round(end - min(ready, default=end)),
                "dead": dead,
            }
            yield end, events, state


def simulate(
    *phases: tuple[float, Load], seed: int = 1, retry_after: float = 40, attempts: int = 5
) -> Run:
    """Each phase is a length in seconds, and the load during it."""
    rng, ids = random.Random(seed), itertools.count(1)
    run, now = Run(sum(length for length, _ in phases)), 0.0
    queue = deque[tuple[int, str, int]]()  # each job with its kind and attempt
    retries: list[tuple[float, int, str, int]] = []  # the same, after when it is due
    busy: dict[int, tuple[float, int, str, int]] = {}  # by worker, after when it will end
    for length, load in phases:
        ends = now + length
        arrival = now + rng.expovariate(load.rate) if load.rate else ends
        incoming = load.extra
        while now < ends:
            for _ in range(incoming):
                queue.append((next(ids), rng.choice(load.kinds), 1))
                run.steps.append((now, "queued", *queue[-1][:2], None, 0, None))
            for worker in range(load.workers):
                if queue and worker not in busy:
                    job, kind, attempt = queue.popleft()
                    mean = load.service * (12 if kind == load.slow else 1)
                    busy[worker] = (now + rng.gammavariate(3, mean / 3), job, kind, attempt)
                    run.steps.append((now, "started", job, kind, worker, attempt, None))
            first = min(busy, key=busy.__getitem__) if busy and not load.hung else None
            finish = ends if first is None else max(now, busy[first][0])
            now = min(ends, arrival, finish, retries[0][0] if retries else ends)
            incoming = int(now == arrival < ends)
            if incoming:
                arrival += rng.expovariate(load.rate)
            elif retries and now == retries[0][0]:
                queue.append(heapq.heappop(retries)[1:])
            elif now < ends and first is not None:
                _, job, kind, attempt = busy.pop(first)
                failed = kind == load.broken or rng.random() < load.failing
                due = now + retry_after if failed and attempt < attempts else None
                event: JobStep = "failed" if due else "dead" if failed else "succeeded"
                run.steps.append((now, event, job, kind, first, attempt, due))
                if due:
                    heapq.heappush(retries, (due, job, kind, attempt + 1))
    return run


def outage(
    usual: Load,
    during: Load,
    lead: float = 30 * MINUTE,
    length: float = 25 * MINUTE,
    **options: Any,
) -> Run:
    """A fault between a healthy stretch and a recovery with more workers."""
    recovery = (45 * MINUTE + length, usual.but(workers=3 * usual.workers))
    return simulate((lead, usual), (length, during), recovery, **options)
