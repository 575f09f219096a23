"""What many calm queues learn at the end of a step: QueueHistory.learn, in arrays."""

import numpy as np

from stallwatch.schemas.columns import Floats, Integers
from stallwatch.schemas.policy import DAY, HOUR
from stallwatch.series.aligner import FURTHEST_BEHIND
from stallwatch.series.queue import failures
from stallwatch.series.queue.baseline import (
    ENOUGH_ATTEMPTS,
    ENOUGH_JOBS,
    FEW_JOBS,
    JOB_MEMORY,
    RATE_MEMORY,
)
from stallwatch.series.queue.history import LESSON, SETTLING
from stallwatch.shards.cohorts.numbers import Mask, Numbers, or_zero, update

Fields = dict[str, Floats]  # of frames, each by queue and frame


def is_due(n: Numbers) -> Mask:
    """Asked at the end of every step, which also ends a review."""
    n.is_reviewed[:] = 0
    known_for = n.end - n.first_seen
    return _settled(n) - n.learned_until >= np.where(known_for > 8 * LESSON, LESSON, known_for / 8)


def _settled(n: Numbers) -> Floats:
    known_for = n.end - n.first_seen
    return n.end - np.where(known_for > 3 * SETTLING, SETTLING, known_for / 3)


def learn(n: Numbers, frames: Floats) -> Mask:
    """Returns for which queues the lesson held nothing but the usual. It drops old frames."""
    fields = dict(zip(n.likeness.columns, np.moveaxis(frames, 2, 0), strict=True))
    starts, ends, is_calm = fields["start"], fields["end"], np.ones(len(frames), bool)
    fresh = (ends > n.learned_until[:, None]) & (ends <= _settled(n)[:, None]) & (ends > starts)
    if len(due := np.flatnonzero(fresh.any(1))):
        learning, used = n[due], np.flatnonzero(fresh.any(0))
        fields = {name: field[:, used][due] for name, field in fields.items()}
        is_calm[due] = _learn_from(learning, _Span(fields, fresh[:, used][due]))
        forgotten = _compress(learning, ends[due])
        n[due] = learning
        for count in set(forgotten.tolist()) - {0}:
            same = due[forgotten == count]
            frames[same, :-count], frames[same, -count:] = frames[same, count:], np.inf
    return is_calm


def usual_failure(n: Numbers) -> Floats:
    weight, mean = n.usual_failure
    return np.where(weight > ENOUGH_ATTEMPTS, mean, np.nan)


def too_many(n: Numbers) -> Floats | float:
    """failures.too_many."""
    policy, usual, above = n.likeness.policy, usual_failure(n), failures.ABOVE_USUAL
    known = np.where(usual < 2 * above, usual + above, np.minimum(1.5 * usual, (1 + usual) / 2))
    return policy.failure_share or np.where(np.isnan(usual), failures.too_many(None, policy), known)


class _Span:
    """Span, of each queue's chosen frames."""

    def __init__(self, fields: Fields, chosen: Mask) -> None:
        self._fields, self._chosen = fields, chosen
        starts, ends = self._fields["start"], self._fields["end"]
        self._lengths = ends - starts
        self.start = starts.min(1, where=self._chosen, initial=np.inf)
        self.end = ends.max(1, where=self._chosen, initial=-np.inf)

    def _field(self, name: str) -> tuple[Floats, Mask]:
        field = self._fields[name] if name in self._fields else np.nan * self._lengths
        return field, self._chosen & ~np.isnan(field)

    def total(self, event: str) -> Floats:
        return np.maximum(_sum(*self._field(event)), 0)

    def rate(self, event: str) -> Floats:
        return self.total(event) / _sum(self._lengths, self._field(event)[1])

    def mean(self, level: str) -> Floats:
        field, is_known = self._field(level)
        return _sum(field * self._lengths, is_known) / _sum(self._lengths, is_known)

    def peak(self, level: str) -> Floats:
        field, is_known = self._field(level)
        peak: Floats = field.max(1, where=is_known, initial=0)
        return peak


def _sum(values: Floats, where: Mask) -> Floats:
    """From left to right, which `sum` does not promise, so that it rounds as a loop would."""
    return np.where(where, values, 0).cumsum(1)[:, -1]


def _learn_from(n: Numbers, span: _Span) -> Mask:
    """QueueHistory._learn_from, Failures.learn and QueueBaseline.learn."""
    usual, limit = usual_failure(n), too_many(n)
    seconds, finished, failed = span.end - span.start, span.total("finished"), span.total("failed")
    running, throughput = span.mean("running"), span.rate("finished")
    variance = finished * np.maximum(usual * (1 - usual), failures.BY_JOB.least_usual)
    surplus = failed - usual * finished
    _learn(n.clump, surplus * surplus / variance, np.sign(finished), failures.LESSONS_KEPT)
    _learn(n.usual_arrivals, span.rate("arrived"), seconds, RATE_MEMORY)
    _learn(n.usual_throughput, throughput, seconds, RATE_MEMORY)
    _learn(n.usual_running, running, seconds, RATE_MEMORY)
    _learn(n.usual_workers, span.mean("workers"), seconds, RATE_MEMORY)
    # NumPy's powers may differ from Python's in the last bit.
    fading = np.array([0.5**power for power in (seconds / JOB_MEMORY).tolist()])
    n.peak_running[:] = np.maximum(n.peak_running * fading, span.peak("running"))
    memory, timed = np.maximum(finished / seconds * JOB_MEMORY, FEW_JOBS), throughput * seconds
    _learn(n.usual_failure, np.minimum(failed / finished, 1), finished, memory)
    _learn(n.usual_service, running * seconds / timed, timed, memory)
    _learn(n.usual_repeats, 0 * finished, finished, memory)
    n.service[:] = np.where(n.usual_service[0] > ENOUGH_JOBS, n.usual_service[1], np.nan)
    n.learned_until[:], n.is_reviewed[:] = span.end, span.end // HOUR > span.start // HOUR
    is_same_day: Mask = (n.day == 0) | (n.day == n.end // DAY)
    n.day[:], n.peak_failure[:] = n.end // DAY, np.fmax(n.peak_failure, usual)
    return is_same_day & (failed <= limit * finished)


def _learn(running_mean: Floats, value: Floats, weight: Floats, memory: Floats | float) -> None:
    """RunningMean.learn, where the value is known."""
    past, mean = running_mean
    counts = (weight > 0) & ~np.isnan(value)
    update(past, counts, np.minimum(past, memory) + weight)
    update(mean, counts, mean + weight / past * (value - mean))


def _compress(n: Numbers, ends: Floats) -> Integers:
    """QueueUpkeep.compress_the_past. Returns how many frames each forgets."""
    reach = np.maximum(np.maximum(2 * n.window, FURTHEST_BEHIND), 4 * or_zero(n.service))
    compressed = np.maximum(n.compressed, (ends <= (n.end - n.window)[:, None]).sum(1))
    forgotten: Integers = (ends <= (n.end - reach)[:, None]).sum(1)
    n.compressed[:], n.frames[:] = compressed - forgotten, n.frames - forgotten
    return forgotten
