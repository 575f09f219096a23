"""A share of the subjects, with their histories and detectors."""

from collections.abc import Iterator
from itertools import chain
from math import ceil, inf
from zlib import crc32

from stallwatch.detectors import monitor_blind
from stallwatch.schemas.findings import Report
from stallwatch.schemas.records import (
    ACTIONS,
    ALL_QUEUES,
    MOST_SUBJECTS,
    Action,
    Element,
    Freeze,
    JobEvent,
    Registry,
    Row,
    Sample,
    Subject,
    System,
)
from stallwatch.schemas.settings import Settings
from stallwatch.series.queue.shared import OFFSETS
from stallwatch.series.rivals import Sides
from stallwatch.series.rows import rows_of
from stallwatch.shards import migration, snapshot
from stallwatch.shards.cohorts import membership
from stallwatch.shards.cohorts.cohort import chunks
from stallwatch.shards.entry import Entry
from stallwatch.shards.guard import Guard
from stallwatch.shards.ordering import separate
from stallwatch.shards.refusals import Refusals
from stallwatch.shards.registry import ShardState, SubjectRegistry
from stallwatch.shards.routing import INTERLOCKED, Rows
from stallwatch.shards.splits import Split
from stallwatch.shards.subject_state import REPLACED, CalmFilter, StepListener, SubjectState
from stallwatch.shards.timers import Timers

SHARDS = 16
NO_SHARD = SHARDS  # for the subjects that nothing watches
ROUNDING = 1e-6  # times this close are one tick, whose length need not be exact in binary


def shard_for(subject: Subject) -> int:
    if subject.system == System.OTHER:
        return NO_SHARD
    name = "" if subject.system in INTERLOCKED else subject.name
    system = System.CELERY if subject.system == System.RABBITMQ else subject.system
    return crc32(f"{system}\0{subject.cluster}\0{name}".encode()) % SHARDS


class Shard:
    def __init__(
        self,
        settings: Settings,
        saved: bytes | None = None,
        on_step: StepListener | None = None,
        is_wanted: CalmFilter | None = None,
    ) -> None:
        """Without `is_wanted`, `on_step` is shown every step."""
        self.settings, self._is_wanted = settings, is_wanted
        self._cohorts = membership.Cohorts(lambda subject, error: self.guard.excuse(subject, error))
        self._may_have_cohorts = not on_step or bool(is_wanted)
        self.state = snapshot.load(saved, ShardState, migration.shard) if saved else ShardState()
        self.late = self.refused = 0
        self.guard = Guard()
        self._registry, self._timers = SubjectRegistry(self.state, settings, on_step), Timers()
        for entry in self._registry.entries.values():
            # New settings may make it overdue, but nothing is decided in a tick that has closed.
            self._set_timer(entry, self.state.clock)
        self._registry.pack(self._registry.entries.values(), self.state.clock)

    def snapshot(self) -> bytes:
        return b"".join(self.snapshot_in_parts())

    def snapshot_in_parts(self) -> Iterator[bytes]:
        """Whole, it can be several times the size of the packed states."""
        entries = [*self._registry.entries.values()]
        states = (state for some in chunks(entries) for state in self._cohorts.encoded(some))
        subjects = [entry.subject for entry in entries]
        return snapshot.in_parts(self.state, subjects, states)

    def advance(
        self, ticks: list[tuple[float, list[Element]]], clock: float
    ) -> list[tuple[float, list[Report]]]:
        reports = []
        for end, records in ticks:
            while (wake := self._timers.earliest()) < end - ROUNDING:
                reports.append((wake, self._tick(wake, [])))
            reports.append((end, self._tick(end, records)))
        while self._timers and (wake := self._timers.earliest()) <= clock:
            reports.append((wake, self._tick(wake, [])))
        self.state.clock = clock
        return [tick for tick in reports if tick[1]]

    def _tick(self, now: float, records: list[Element]) -> list[Report]:
        touched: dict[Entry, None] = {}
        plain, ordered = separate(records)
        if self._cohorts and ordered:
            self._release_before(ordered, plain)
        reports = self._measure(plain, now, touched) if plain else []
        if ordered:
            reports += self._apply_in_order(ordered, now, touched)
        for entry in (fired := self._timers.fire(now + ROUNDING)):
            try:
                if entry in touched or self._is_due(entry, now):
                    touched[entry] = None
            except Exception as error:
                self._start_anew(entry.subject, error, now, touched)
        # What all queues share comes first, so that each queue sees it as of this tick.
        if len(touched) > 1 and (totals := dict.fromkeys(filter(_is_total, touched))):
            touched = {entry: None for entry in touched if entry not in totals}
            reports += self._evaluate(totals, now)
        reports += self._evaluate(touched, now)
        if (self._cohorts or len(touched) >= membership.FEWEST) and self._may_have_cohorts:
            self._cohorts.admit(filter(self._registry.holds, touched), now)
        self._registry.pack(chain(touched, fired), now)
        if (refusals := self.state.refusals) and records and (report := refusals.report(now)):
            reports.append(report)
            self.state.refusals = None if report.well else refusals
        return reports

    def _is_due(self, entry: Entry, now: float) -> bool:
        """For one whose timer has fired. If not, that is set again."""
        if self._cohorts and (heard := self._cohorts.heard(entry)) is not None:
            if (early := heard + _soon(entry)) > now + ROUNDING:
                self._set_timer(entry, now, early)
                return False
            self._cohorts.release([entry.subject])
        if not (is_due := entry.state.due(entry.policy) <= now + ROUNDING):
            self._set_timer(entry, now)
        return is_due

    def _release_before(self, ordered: list[Element], plain: Rows) -> None:
        about = {record.subject for record in ordered}
        self._cohorts.release(each for s in about for each in self.state.routes.subjects_for(s))
        if ACTIONS in about:  # it may begin a maintenance window
            self._cohorts.release(plain)

    def _step_cohorts(self, plain: Rows, now: float, reports: list[Report]) -> None:
        windows = self.state.maintenance.windows.values()
        times = [rows[0].ts for rows in plain.values()] if windows else []
        if any(each.start <= max(times) and min(times) <= each.end for each in windows):
            self._cohorts.release(plain)
        for entry, is_wanted in self._cohorts.step(plain, now, self._is_wanted):
            state = entry.state
            try:
                state.at = state.aligner.cut
                if is_wanted and entry.on_step:
                    entry.on_step(state, entry.policy)
                reports += filter(None, [entry.conclude(now)])
            except Exception as error:
                self._cohorts.release([state.subject])
                self._start_anew(state.subject, error, now, {})

    def _evaluate(self, entries: dict[Entry, None], now: float) -> list[Report]:
        """A stage runs for all the subjects in turn, so that its code stays in the caches."""
        for stage in (SubjectState.align, SubjectState.judge):
            for entry in [*entries]:
                try:
                    stage(entry.state, now, entry)
                except Exception as error:
                    self._start_anew(entry.subject, error, now, entries)
        reports: list[Report] = []
        for entry in [*entries]:
            try:
                self._conclude(entry, now, reports)
            except Exception as error:
                self._start_anew(entry.subject, error, now, entries)
        return reports

    def _conclude(self, entry: Entry, now: float, reports: list[Report]) -> None:
        state = entry.state
        report = entry.conclude(now)
        if state.rivals and (sides := state.rivals.sides()):
            reports += self._split(entry, sides, now)
            return
        if report and not self.state.routes.waiting.get(state.subject):
            reports.append(report)
        if report and report.gone and not state.outlives_incident(now):
            self._drop(entry, now)
            self.state.routes.forget(state.subject, self._registry.entries)
        elif state.heard != now or state.history.has_own_steps:
            self._set_timer(entry, now)
        elif entry.wake > (early := now + _soon(entry)):
            self._set_timer(entry, now, early)

    def _measure(self, plain: Rows, now: float, touched: dict[Entry, None]) -> list[Report]:
        """Returns the last reports of subjects that have become one with another."""
        entries, routes = self._registry.entries, self.state.routes
        undone = routes.route(plain, now) if routes.splits or routes.tasks else ()
        if undone:
            self._cohorts.release(undone)
        reports = [self._drop(entries[part], now) for part in undone if part in entries]
        if self._cohorts and plain:
            self._step_cohorts(plain, now, reports)
        # If there may not be room for all, which are refused must not depend on their order.
        crowded = len(entries) + len(plain) > MOST_SUBJECTS // SHARDS
        for subject, rows in sorted(plain.items()) if crowded else plain.items():
            if entry := entries.get(subject) or self._open(subject, now):
                touched[entry] = None
                try:
                    self.late += entry.state.measure(rows, now)
                except Exception as error:
                    self._start_anew(subject, error, now, touched)
        for celery, carrier in self._registry.new_pairs(now):
            routes.tasks[carrier.subject] = celery.subject
            celery.state.broker_queue = carrier.subject.name
            celery.state.relabel(celery)
            if celery.state.reported == -inf:  # what RabbitMQ alone has taught is kept
                celery.state.history = carrier.state.history
            touched.pop(carrier, None)
            reports.append(self._drop(carrier, now))
        return reports

    def _split(self, whole: Entry, sides: Sides, now: float) -> list[Report]:
        old = whole.state
        split = self.state.routes.splits[old.subject] = Split.between(sides, old.subject, now)
        reports = []
        for subject in split.parts:
            entry = self._registry.open(subject, now)
            split.hand_over(old, entry, now)
            if report := entry.state.evaluate(now, entry):
                reports.append(report)
            self._set_timer(entry, now)
        return [*reports, self._drop(whole, now)]

    def _drop(self, entry: Entry, now: float) -> Report:
        self._registry.drop(entry, now)
        self._timers.cancel(entry)
        return entry.state.gone(now)

    def _apply_in_order(
        self, records: list[Element], now: float, touched: dict[Entry, None]
    ) -> list[Report]:
        """Returns the reports of actions and of our own inputs, which have no history."""
        reports: dict[Subject | str, Report] = {}
        for record in records:
            try:
                if type(record) is JobEvent:
                    if entry := self._registry.entry_of(record) or self._open(record.subject, now):
                        touched[entry] = None
                        if not entry.state.take(record, now, entry):
                            self.late += 1
                elif type(record) is Action:
                    self.state.maintenance.take(record)
                    reports[record.id] = Report(ACTIONS, now, action=record)
                elif record.subject.system == System.MONITOR:
                    if isinstance(record, Sample):
                        reports[record.subject] = monitor_blind.report(record)
                else:
                    for subject in self.state.routes.subjects_for(record.subject):
                        if entry := self._apply(record, subject, now):
                            touched[entry] = None
            except Exception as error:
                self._start_anew(record.subject, error, now, touched)
        return list(reports.values())

    def _start_anew(
        self, subject: Subject, error: Exception, now: float, touched: dict[Entry, None]
    ) -> None:
        """A history that was left half changed cannot be trusted. Its incident stays open."""
        self.guard.excuse(subject, error)
        if entry := self._open(subject, now):
            touched.pop(entry, None)
            entry.state.unwell = now
            self._set_timer(entry, now)

    def _apply(self, record: Element, subject: Subject, now: float) -> Entry | None:
        entry = self._registry.entries.get(subject)
        if isinstance(record, Freeze):
            if entry and not record.frozen:
                entry.state.resume(now)
            elif entry and entry.state.blind_since is None:
                entry.state.blind_since = now
            return entry
        if isinstance(record, Registry):
            self._registry.shared(subject).register(record)
            return None
        assert isinstance(record, Sample | Row)
        rest = [record] if isinstance(record, Sample) else []
        if isinstance(record, Row):
            rest = self._registry.shared(subject).note_offsets(record)
        elif subject.name == ALL_QUEUES and record.series.signal in OFFSETS:
            rest = self._registry.shared(subject).note_offsets(rows_of(subject, rest)[0])
        if rest and (entry := entry or self._open(subject, now)):
            self.late += sum(not entry.state.take(sample, now, entry) for sample in rest)
        return entry if rest else None

    def _open(self, subject: Subject, now: float) -> Entry | None:
        """Past the limit new subjects are refused, so that the known ones stay watched.

        Subjects that are spread over the shards share the limit out. A cluster that must stay
        together may use all of it.
        """
        registry = self._registry
        if subject.system in INTERLOCKED:
            has_room = len(registry.entries) < MOST_SUBJECTS
        else:
            has_room = len(registry.entries) - self._interlocked() < MOST_SUBJECTS // SHARDS
        if has_room or subject in registry.entries:
            return registry.open(subject, now)
        self.refused += 1
        self.state.refusals = self.state.refusals or Refusals(now)
        self.state.refusals.note(subject, now)
        return None

    def _interlocked(self) -> int:
        return sum(self._registry.by_system[system] for system in INTERLOCKED)

    def _set_timer(self, entry: Entry, after: float, due: float | None = None) -> None:
        tick = self.settings.time.tick
        due = entry.state.due(entry.policy) if due is None else due
        if due < after + tick:
            due = after + tick
        self._timers.set(entry, ceil(due / tick - ROUNDING) * tick)


def _soon(entry: Entry) -> float:
    """No silence is shorter. That is quicker than to ask, and an early timer does no harm."""
    soon = 2 * entry.policy.pause
    return soon if soon < REPLACED else REPLACED


def _is_total(entry: Entry) -> bool:
    return entry.subject.name == ALL_QUEUES
