"""Whether a queue is healthy, and what it learns from the parts of its past that were."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import DAY, HOUR, MINUTE, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import failures, limits
from stallwatch.series.queue.baseline import JobBaseline
from stallwatch.series.queue.frames import KindTally, Span
from stallwatch.series.queue.long_runs import SLACK
from stallwatch.series.queue.past import TREND
from stallwatch.series.queue.upkeep import QueueUpkeep

LESSON = 5 * MINUTE  # baselines are learned from this much at a time
SETTLING = 10 * MINUTE  # a fault can take this long to show, so newer frames teach nothing yet
NEW_NORMAL = 2 * HOUR  # of more failures, while every job still gets through
UNPROVEN = 6 * HOUR  # with no success, after which an empty queue counts as well after all
# Findings, by what they say of the flow of work. Any other interrupts it.
FAILING = frozenset({"divergence", "failure_rate"})
BACKLOGS = frozenset({"age_trend", "in_flight_growth"})
INTERRUPTIONS = FAILING | {"zero_throughput", "workers_vanished", "events_stopped", "retry_loop"}
INTERRUPTIONS |= {"blocked_group", "partition_stall", "kind_unserved"}
FAULTS = INTERRUPTIONS | BACKLOGS | {"arrivals_stopped", "repeated_runs"}


class QueueHistory(QueueUpkeep):
    faulty_since: float = 0
    faulty_until: float = 0
    peak_depth: float = 0  # since the last lesson
    processes: tuple[float, float] = (0, 0)  # how many there are, and when that last fell

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        now = self.now
        found = {finding.detector: finding for finding in findings} if findings else {}
        if self.is_reviewed:
            self._note_what_is_told(found, policy)
        deaths = self.dead_letters
        is_dying = deaths.rise and deaths.surprising(policy.false_pages, self.interval)
        if is_dying and "dead_letter_growth" not in found and not self.failures.overall:
            deaths.accept()  # it was found to have always been so
        if now.finished is None and now.age is None:
            self.peak_depth = max(self.peak_depth, now.waiting or 0)
        if self.stated and (processes := self.stated.get(Queue.PROCESSES, 0)) != self.processes[0]:
            self.processes = (processes, now.end if processes < self.processes[0] else 0)
        if found and not FAULTS.isdisjoint(found):
            self._follow_fault(found, policy)
        elif self.is_catching_up(policy):
            self.learned_until = now.end + self.window  # the last of it comes after the signs
        else:
            self._learn_settled_frames(policy)

    def learn_nothing(self, findings: list[Finding], policy: Policy) -> None:
        self.maintained_until = self.now.end
        self.learned_until = self.now.end + self.window
        self.learn(findings, policy)
        self.peak_depth = 0

    def is_catching_up(self, policy: Policy) -> bool:
        """Working off what a fault has left is no more usual than the fault."""
        if (backlog := self.backlogs.current) and (
            backlog.faulty or self.backlogs.slowness(policy)
        ):
            return True
        # Workers that claim all that comes hold the backlog themselves, and time it as run time.
        is_recent = (
            self.now.end - self.faulty_until < NEW_NORMAL and self.learned_until >= self.now.start
        )
        return is_recent and (self.now.running or 0) > max(2 * self.baseline.peak_running, SLACK)

    def _note_what_is_told(self, found: dict[str, Finding], policy: Policy) -> None:
        self.is_reviewed = False
        self.wait_is_told |= "long_wait" in found
        for name, drift in (("wait_drift", self.wait_drift), ("failure_drift", self.failure_drift)):
            if name in found:
                drift.told = found[name].value or 0

    def _follow_fault(self, found: dict[str, Finding], policy: Policy) -> None:
        now, faults, backlog = self.now, found.keys() & FAULTS, self.backlogs.current
        self.expand()
        head_still = any(finding.details.get("head_still") for finding in found.values())
        if head_still or faults & INTERRUPTIONS:
            self.interrupted_until = now.end
            self.unproven_since = None if now.succeeded else now.end
            if backlog:
                backlog.faulty = True
        elif backlog and faults & BACKLOGS:
            backlog.is_excessive = True
        if now.end - self.faulty_until > policy.resolve_after:
            self.faulty_since = now.end
        self.faulty_until, self.learned_until = now.end, now.end + self.window
        if self.maintained_until == now.end:
            self.faulty_since = now.end  # only the time after it can make a new normal
        if self._is_new_normal(faults):
            span = Span(self.last(2 * TREND))
            self.baseline.overall, self.baseline.kinds = JobBaseline(), {}
            self.baseline.repeats.n, self.faulty_until = 0, 0
            self.baseline.learn(span, span.sums(), True, repeats_are_usual=True)
            self.failures.overall, self.failures.kinds = None, {}

    def _is_new_normal(self, faults: set[str]) -> bool:
        lasted = self.now.end - self.faulty_since
        if lasted >= NEW_NORMAL and faults <= FAILING:
            for_good = any(kind.share > failures.ALL for kind in self.failures.kinds.values())
            return bool(self.keeping_up()) and not for_good
        return lasted >= DAY and faults == {"repeated_runs"}

    def _learn_settled_frames(self, policy: Policy) -> None:
        now = self.now
        known_for = now.end - self.first_seen
        settled = now.end - (SETTLING if known_for > 3 * SETTLING else known_for / 3)
        if (pause := self.pauses.current) and now.waiting and not self.pauses.are_the_rule:
            settled = min(settled, pause.since)
        if settled - self.learned_until < (LESSON if known_for > 8 * LESSON else known_for / 8):
            return
        fresh = self.ending_within(self.learned_until, settled)
        if fresh and fresh[0].start == fresh[0].end:
            del fresh[0]
        if fresh:
            self._learn_from(Span(fresh), policy)
            self.compress_the_past()

    def _learn_from(self, span: Span, policy: Policy) -> None:
        sums, usual = span.sums(), self.baseline.usual_failure()
        whole = sums.attempts()
        self.failures.learn(whole, usual, policy)
        self.baseline.learn(span, sums, self._failures_are_usual(whole, usual, policy))
        self.learned_until = span.end
        if self.peak_depth:
            since = self.faulty_since if span.start - self.faulty_until < TREND else span.start
            self.depths.add(since, self.peak_depth, limits.depth_prior(policy))
            self.peak_depth = 0
        self.wait_drift.add(self.now.end, 0)
        self.failure_drift.add(self.now.end, usual or 0)
        # By now an earlier incident has resolved, so what is told is not lost in it.
        is_calm = self.now.end - self.faulty_until > TREND + policy.resolve_after
        self.is_reviewed = is_calm and span.end // HOUR > span.start // HOUR

    def _failures_are_usual(self, whole: KindTally, usual: float | None, policy: Policy) -> bool:
        """A fault that began before there was a baseline must not become it."""
        if whole.failed <= failures.too_many(usual, policy) * whole.finished:
            return True
        keeping_up = self.keeping_up()
        always = whole.failed < whole.finished / 2 if keeping_up is None else keeping_up
        return usual is None and always

    def well(self, policy: Policy) -> bool:
        now = self.now
        if 0 < self.last_measured < now.end or now.start == now.end:
            return False
        if self.dead_letter_of is not None:
            return now.died is not None
        if self.unproven_since is not None and now.end - self.unproven_since < UNPROVEN:
            return False  # a backlog also falls by expiry and purge
        since = self.pauses.current.waiting_since if self.pauses.current else None
        if (
            since
            and now.end - since > policy.pause
            and now.end - since > limits.patience(self, policy)
        ):
            return False
        if now.waiting == 0 or (now.waiting is None and now.age is None):
            return now.waiting == 0 or not self.measures(Queue.WAITING)
        if self.is_prompt:
            return True
        tolerated = limits.tolerated_wait(self, policy)
        if limits.longest_round(self, policy):  # between rounds work piles up
            return self.waited() < tolerated
        if (backlog := self.backlogs.current) and (backlog.faulty or backlog.is_excessive):
            tolerated = limits.objective(self, policy)  # what is left of that is no habit
        wait = self.wait(now, self.speed(policy))
        if wait is not None and wait < tolerated / 4:
            return True
        waiting = [frame.waiting or 0 for frame in self.last(TREND)]
        if wait is None:
            usual = waiting[-1] <= self.depths.usual
            return usual or waiting[-1] <= max(waiting) / 2 or len(set(waiting)) == 1
        return wait < 0.8 * tolerated and waiting[-1] <= 1.1 * waiting[0]

    def troubled_since(self, policy: Policy) -> float | None:
        now, pause = self.now, self.pauses.current
        if self.last_measured and self.last_measured < now.end:
            return self.last_measured
        if pause and pause.waiting_since:
            is_long = now.end - pause.since >= limits.patience(self, policy) - 2 / 3 * policy.pause
            return pause.since if is_long else None
        if failing := self.failures.overall:
            usual = self.baseline.usual_failure()
            if self.failures.is_sure(failing, usual, policy, self.counting):
                return failing.excursion.since
        if self.is_prompt or not now.waiting:
            return None
        wait = self.wait(now, self.speed(policy)) or 0
        return self.backlogged_since if wait >= limits.tolerated_wait(self, policy) / 10 else None

    def deadlines(self, policy: Policy) -> Facts:
        facts: Facts = {
            "objective": limits.objective(self, policy),
            "critical_after": limits.critical_after(self, policy),
        }
        if (kept := limits.retention(self, policy)) and self.now.age and self.now.waiting != 0:
            facts["expires_in_seconds"] = max(0, kept - self.now.age)
        return facts

    def should_report(self) -> bool:
        """An idle queue may be asleep, as SQS's metrics go, or deleted after it was drained."""
        if len(self.recent) <= 2 and not self.rows:
            return False
        return not (self.now.idle and all(frame.idle for frame in self.last(SETTLING)))

    def vitals(self) -> Facts:
        now, pause = self.now, self.pauses.current
        numbers = {
            "interval": self.interval,
            "waiting": now.waiting if self.measures(Queue.WAITING) or self.partitions else None,
            "running": now.running,
            "oldest_age_seconds": now.age,
            "workers": now.workers,
            "all_running": now.all_running,
            "retrying": now.retrying,
            "dead": now.dead,
            "backlogged_seconds": now.end - (self.backlogged_since or now.end),
            "stalled_seconds": now.end - pause.since if pause else 0,
            "flowed_seconds": pause.flowed if pause else None,
            "has_own_workers": self.pauses.are_the_rule if pause else None,
            "processes_fell_at": self.processes[1] or None,
        }
        numbers = self.load(Span(self.last(self.window))) | self.stated | numbers
        vitals: Facts = {name: value for name, value in numbers.items() if value is not None}
        if self.dead_letter_of is not None:
            vitals["dead_letter_of"] = self.dead_letter_of
        if self.jobs:
            vitals["worker_names"] = sorted(self.jobs.workers)[:100]
        return vitals | self._of_partitions() if self.partitions else vitals

    def _of_partitions(self) -> Facts:
        facts: Facts = {}
        named, expiries = 0, []
        for name, partition in self.partitions.items():
            named += name[-1] != "/"
            if partition.trimmed and (seconds := partition.expires_in()) is not None:
                expiries.append(seconds)
        if named:
            facts["partitions"] = named
        if expiries:
            facts["expires_in_seconds"] = min(expiries)
        return facts
