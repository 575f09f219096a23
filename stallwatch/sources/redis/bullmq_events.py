"""Counts a BullMQ queue's events. Its lists of finished jobs are trimmed, and count nothing."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stallwatch.schemas.records import Form
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.redis.library import Reading, answers, ask, text

PAGE, MOST_PAGES = 500, 100  # BullMQ keeps about 10,000 events unless told otherwise
MOST_JOBS = 20_000
MOST_KINDS = 50  # some applications give each job a name of its own
SIGNALS = (Queue.ARRIVED, Queue.SUCCEEDED, Queue.FAILED, Queue.WORK_SECONDS)


@dataclass(slots=True)
class _Job:
    kind: str = ""
    waiting_since: float | None = None
    running_since: float | None = None
    tried: bool = False


class Events:
    def __init__(self, key: str) -> None:
        self.key = key
        self.started = False  # whether a job did, since the poll before
        self._last = ""  # the id of the last event that was counted
        self._jobs: OrderedDict[str, _Job] = OrderedDict()
        self._totals: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(SIGNALS, 0))
        self._totals[""] = dict.fromkeys(SIGNALS, 0)

    def catch_up(self, client: Any) -> None:
        stream, self.started = f"{self.key}:events", False
        if not self._last:
            newest = ask(client, "XREVRANGE", stream, "+", "-", "COUNT", 1)
            self._last = "" if newest is None else text(newest[0][0]) if newest else "0-0"
            return
        for _ in range(MOST_PAGES):
            page = ask(client, "XRANGE", stream, self._last, "+", "COUNT", PAGE) or []
            put_back = []
            for stamp, fields in page:
                if text(stamp) != self._last:
                    self._last = text(stamp)
                    put_back += self._count(fields, int(self._last.partition("-")[0]) / 1000)
            self._count_retries(client, put_back)
            if len(page) < PAGE:
                return

    def waiting_since(self, job: str) -> float | None:
        return self._jobs[job].waiting_since if job in self._jobs else None

    def totals(self, name: str) -> Iterator[Reading]:
        for kind, totals in self._totals.items() if self._last else ():
            labels = (("kind", kind),) if kind else ()
            for signal, total in totals.items():
                yield Reading(name, signal, total, Form.TOTAL, labels)

    def _count(self, fields: dict[bytes, bytes], at: float) -> list[tuple[str, str, float]]:
        """Returns the job, its kind and its run time, if a worker put it back unfinished."""
        event, name = fields.get(b"event"), text(fields.get(b"jobId"))
        job = self._jobs.get(name) or _Job()
        ran = None if job.running_since is None else at - job.running_since
        if event == b"added":
            kind = text(fields.get(b"name"))
            job = _Job(kind if kind in self._totals or len(self._totals) <= MOST_KINDS else "")
            self._totals[job.kind][Queue.ARRIVED] += 0  # it arrives once it is due
        elif event == b"active":
            job.running_since, job.tried, self.started = at, True, True
        elif event in (b"waiting", b"delayed"):
            is_new = event == b"waiting" and not job.tried and fields.get(b"prev") != b"active"
            self._totals[job.kind][Queue.ARRIVED] += is_new
            job.waiting_since, job.running_since = at, None
        elif event in (b"completed", b"failed"):
            self._finish(job.kind, Queue.FAILED if event == b"failed" else Queue.SUCCEEDED, ran)
        if event in (b"completed", b"failed", b"removed"):
            self._jobs.pop(name, None)
        elif event in (b"added", b"active", b"waiting", b"delayed"):
            self._jobs[name] = job
            if len(self._jobs) > MOST_JOBS:
                self._jobs.popitem(last=False)
        if ran is not None and event in (b"waiting", b"delayed"):
            return [(name, job.kind, ran)]
        return []

    def _count_retries(self, client: Any, put_back: list[tuple[str, str, float]]) -> None:
        """No event tells a failed attempt from a job that met a rate limit or delayed itself."""
        pipeline = client.pipeline(transaction=False)
        for name, _, _ in put_back:
            pipeline.hexists(f"{self.key}:{name}", "failedReason")
        for (_, kind, ran), failed in zip(put_back, answers(pipeline), strict=True):
            if failed:
                self._finish(kind, Queue.FAILED, ran)

    def _finish(self, kind: str, outcome: str, ran: float | None) -> None:
        self._totals[kind][outcome] += 1
        self._totals[kind][Queue.WORK_SECONDS] += ran or 0
