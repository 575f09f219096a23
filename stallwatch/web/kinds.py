"""Each kind of job by itself, so that a claim about one kind has a chart of that kind."""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Subject
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.web.traces import Numbers, Trace, Traces


class KindStep(Struct, array_like=True, gc=False):
    """Events are those within the step."""

    arrived: float = 0
    finished: float = 0
    failed: float = 0
    repeated: float = 0
    timed: float = 0
    work_seconds: float = 0
    waiting: float = 0
    retrying: float = 0


def kind_steps(queue: ObservedQueue) -> dict[str, KindStep]:
    """Only of the kinds that did or hold something, since a queue may have hundreds."""
    steps = {
        kind: KindStep(t.arrived, t.finished, t.failed, t.repeated, t.timed, t.work_seconds)
        for kind, t in queue.now.kinds.items()
    }
    for kind, waiting in queue.jobs.waiting.items() if queue.jobs else ():
        if waiting:
            steps.setdefault(kind, KindStep()).waiting = len(waiting)
    for (kind, _), retrying in queue.retries.counts.items() if queue.retries else ():
        if retrying:
            steps.setdefault(kind, KindStep()).retrying += retrying
    steps.pop("", None)
    return steps


class KindTraces:
    """A queue's kinds share one trace, in which each has a number."""

    def __init__(self) -> None:
        self._traces = Traces()
        self._numbers: dict[Subject, dict[str, int]] = {}

    def add(self, subject: Subject, at: float, steps: dict[str, KindStep]) -> None:
        for kind, step in steps.items():
            numbers = self._numbers.setdefault(subject, {})
            number = numbers.setdefault(kind, len(numbers))
            self._traces.append(subject, KindStep.__struct_fields__, [at, number, *astuple(step)])

    def has(self, subject: Subject, kind: object) -> bool:
        return isinstance(kind, str) and kind in self._numbers.get(subject, ())

    def read(self, subject: Subject, kind: str, whole: Trace, window: float) -> Trace:
        """At the times of the whole queue's trace. Shares and means cover `window` seconds."""
        rows, times = self._traces.rows(subject), whole.times
        rows = rows[rows[:, 1] == self._numbers[subject][kind]]
        table = np.zeros((len(times), rows.shape[1] - 2))
        table[np.searchsorted(times, rows[:, 0])] = rows[:, 2:]
        raw = dict(zip(KindStep.__struct_fields__, table.T, strict=True))
        minutes = np.where(whole.after_gap, np.nan, np.diff(times, prepend=np.nan)) / MINUTE

        def lately(name: str) -> Numbers:
            sums = np.concatenate(([0], np.cumsum(raw[name])))
            before: Numbers = sums[np.searchsorted(times, times - window, "right")]
            return np.subtract(sums[1:], before)

        def ratio(part: str, of: str) -> Numbers:
            return lately(part) / np.where((total := lately(of)) > 1e-6, total, np.nan)

        columns = {name: raw[name] / minutes for name in ("arrived", "finished", "repeated")}
        columns |= {name: raw[name] for name in ("waiting", "retrying")}
        columns["failing"] = np.clip(ratio("failed", "finished"), 0, 1)
        columns["service"] = ratio("work_seconds", "timed")
        # What is always zero may as well not be reported by kind at all.
        known = {name: column for name, column in columns.items() if np.nansum(column)}
        return Trace(times, whole.after_gap, known)

    def close(self) -> None:
        self._traces.close()
