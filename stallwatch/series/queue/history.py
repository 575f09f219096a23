"""Whether a queue is healthy, and what it learns from the parts of its past that were."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import DAY, HOUR, MINUTE, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import failures
from stallwatch.series.queue.batches import Backlog
from stallwatch.series.queue.frames import KindTally, Span
from stallwatch.series.queue.norms import Norms
from stallwatch.series.queue.past import TREND
from stallwatch.series.queue.upkeep import QueueUpkeep

LESSON = 5 * MINUTE  # norms are learned from this much at a time
SETTLING = 10 * MINUTE  # a fault can take this long to show, so newer frames teach nothing yet
NEW_NORMAL = 2 * HOUR  # of more failures, while every job still gets through
UNPROVEN = 6 * HOUR  # with no success, after which an empty queue counts as well after all
FAILING = frozenset({"divergence", "failure_rate"})
BACKLOGS = frozenset({"age_trend", "in_flight_growth", "backlog_split"})
SIDE_EFFECTS = frozenset({"dead_letter_growth", "repeated_runs"})


class QueueHistory(QueueUpkeep):
    faulty_since: float = 0
    faulty_until: float = 0

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        now, lull = self.now, None
        for finding in findings:
            lull = finding if finding.detector == "arrivals_stopped" else lull
        self.lull_expected, arrived = (lull.expected or 0) if lull else 0, now.arrived
        if arrived is not None and not lull:
            quiet = now.end - (self.last_arrival or now.end)
            self.season.learn(now.end, now.end - now.start, arrived if arrived > 0 else 0, quiet)
        if arrived is None or arrived > 0:
            self.last_arrival = now.end
        if findings or self.batches.current:
            self._follow_trouble(findings, policy)
            return
        # Catching up after a fault is no more usual than the fault.
        if now.end - self.faulty_until < NEW_NORMAL and now.waiting and not self.well(policy):
            self.learned_until = now.end
        self._learn_settled_frames(policy)

    def _follow_trouble(self, findings: list[Finding], policy: Policy) -> None:
        now, found = self.now, {finding.detector: finding for finding in findings}
        lull = "arrivals_stopped" in found
        self.unstow()
        head_still = any(finding.details.get("head_still") for finding in findings)
        if head_still or found.keys() - BACKLOGS - SIDE_EFFECTS:
            self.interrupted_until = now.end
            self.unproven_since = None if now.succeeded or lull else now.end
        self._follow_backlog(found, policy)

        if found:
            lapsed = now.end - self.faulty_until > policy.resolve_after
            self.faulty_since = now.end if lapsed else self.faulty_since
            self.faulty_until = now.end
        if found and self._is_new_normal(set(found)):
            self.norms, self.learned_until, self.faulty_until = Norms(), now.end, 0
            span = Span(self.last(2 * TREND))
            self.norms.learn(span, span.attempts(), failures_are_usual=True, repeats_are_usual=True)
        else:
            self.learned_until = now.end

    def _learn_settled_frames(self, policy: Policy) -> None:
        now = self.now
        known_for = now.end - self.first_seen
        settled = now.end - (SETTLING if known_for > 3 * SETTLING else known_for / 3)
        if self.stalls.current and now.waiting:
            settled = min(settled, self.stalls.current.since)
        if settled - self.learned_until < (LESSON if known_for > 8 * LESSON else known_for / 8):
            return
        fresh = self.ending_within(self.learned_until, settled)
        if fresh and fresh[0].start == fresh[0].end:
            del fresh[0]
        if fresh:
            self._learn_from(Span(fresh), policy)
            self.stow_the_past()

    def _learn_from(self, span: Span, policy: Policy) -> None:
        whole = span.attempts()
        self.norms.learn(span, whole, self._failures_are_usual(whole, policy))
        self.learned_until = span.end

    def _is_new_normal(self, found: set[str]) -> bool:
        lasted = self.now.end - self.faulty_since
        found = found - {"backlog_split"}
        if lasted >= NEW_NORMAL and found <= FAILING:
            for_good = any(s.until - s.since > TREND for s in self.streaks.values())
            return bool(self.keeping_up()) and not for_good
        return lasted >= DAY and found <= SIDE_EFFECTS

    def _failures_are_usual(self, whole: KindTally, policy: Policy) -> bool:
        """A fault that began before there was a norm must not become the norm."""
        failed, finished = whole.failed, whole.finished
        if failed <= failures.too_many(self.usual_failure(), policy) * finished:
            return True
        keeping_up = self.keeping_up()
        return failed < finished / 2 if keeping_up is None else keeping_up

    def _follow_backlog(self, found: dict[str, Finding], policy: Policy) -> None:
        now, backlog = self.now, self.batches.current
        if backlog is None:
            if trend := found.get("age_trend"):
                backlog = Backlog(trend.since, now.end, now.waiting or 0, self.capacity() or 0)
                self.batches.current = backlog
            return
        backlog.until, backlog.peak = now.end, max(backlog.peak, now.waiting or 0)
        backlog.clean &= found.keys() <= BACKLOGS
        if now.waiting:
            backlog.finished += now.finished or 0
            backlog.seconds += now.seconds
        if not found and self.well(policy):
            self.batches.close()

    def well(self, policy: Policy) -> bool:
        now = self.now
        if 0 < self.last_measured < now.end or now.start == now.end:
            return False
        if self.dead_letter_of is not None:
            return now.died is not None
        if self.unproven_since is not None and now.end - self.unproven_since < UNPROVEN:
            return False  # a backlog also falls by expiry and purge
        stall = self.stalls.current
        if stall and stall.waiting_since and now.end - stall.waiting_since > self.patience(policy):
            return False
        if now.waiting == 0 or (now.waiting is None and now.age is None):
            return now.waiting == 0 or not self.measures(Queue.WAITING)
        if self.is_prompt and not self.stalls.rounds:
            return True
        if self.stalls.cadence:  # between rounds work piles up, so go by what the last one left
            now = min(self.last(self.window), key=lambda frame: frame.waiting or 0)
        wait, objective = self.wait(now, self.capacity()), self.objective(policy)
        if wait is not None and wait < objective / 4:
            return True
        waiting = [frame.waiting or 0 for frame in self.last(TREND)]
        if wait is None:
            return waiting[-1] <= max(waiting) / 2 or len(set(waiting)) == 1
        return wait < 0.8 * objective and waiting[-1] <= 1.1 * waiting[0]

    def troubled_since(self, policy: Policy) -> float | None:
        now, stall = self.now, self.stalls.current
        if self.last_measured and self.last_measured < now.end:
            return self.last_measured
        if stall and stall.waiting_since and now.end - stall.since >= self.patience(policy) / 3:
            return stall.since
        if self.excess_failures and (span := self.failing(policy, by_job=True, at_once=True)):
            return span.start
        if self.is_prompt or not now.waiting:
            return None
        wait = self.wait(now, self.capacity()) or 0
        return self.backlogged_since if wait >= self.objective(policy) / 10 else None

    def should_report(self) -> bool:
        """An idle queue may be asleep, as SQS's metrics go, or deleted after it was drained."""
        if len(self.recent) <= 2 and not self.stowed:
            return False
        return not (self.now.idle and all(frame.idle for frame in self.last(SETTLING)))

    def vitals(self) -> Facts:
        now = self.now
        numbers = {
            "waiting": now.waiting if self.measures(Queue.WAITING) or self.partitions else None,
            "running": now.running,
            "oldest_age_seconds": now.age,
            "workers": now.workers,
            "all_running": now.all_running,
            "retrying": now.retrying,
            "dead": now.dead,
            "backlogged_seconds": now.end - (self.backlogged_since or now.end),
            "stalled_seconds": now.end - self.stalls.current.since if self.stalls.current else 0,
        }
        vitals = self.load(Span(self.last(self.window))) | self.stated
        vitals |= {name: value for name, value in numbers.items() if value is not None}
        if self.dead_letter_of is not None:
            vitals["dead_letter_of"] = self.dead_letter_of
        if self.jobs:
            vitals["worker_names"] = sorted(self.jobs.workers)[:100]
        return vitals | self._of_partitions() if self.partitions else vitals

    def _of_partitions(self) -> Facts:
        facts: Facts = {}
        if named := sum(not name.endswith("/") for name in self.partitions):
            facts["partitions"] = named
        expiries = [partition.expires_in() for partition in self.partitions.values()]
        if known := [seconds for seconds in expiries if seconds is not None]:
            facts["expires_in_seconds"] = min(known)
        return facts
