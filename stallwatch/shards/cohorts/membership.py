"""Which of a shard's subjects are in a cohort, as they enter and leave."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from itertools import compress, repeat

from stallwatch.detectors.evaluate import needs_calm_steps
from stallwatch.schemas.records import ALL_QUEUES, Row, Subject
from stallwatch.shards.cohorts import admission
from stallwatch.shards.cohorts.cohort import Cohort, chunks
from stallwatch.shards.entry import Entry
from stallwatch.shards.routing import Rows

FEWEST = 24  # in one tick, below which the calls to NumPy cost more than they save
SHORT_STAY = 5  # steps, which do not pay for entering and leaving
REJOIN_AFTER = 30  # steps


class Cohorts:
    """After a fault in their code that is excused, the subjects that met it go on alone."""

    def __init__(self, excuse: Callable[[Subject, Exception], None]) -> None:
        self._excuse = excuse
        self._cohorts: dict[Hashable, Cohort] = {}
        self._members: dict[Subject, tuple[Entry, Cohort]] = {}

    def __len__(self) -> int:
        return len(self._members)

    def heard(self, entry: Entry) -> float | None:
        """None unless it is a member."""
        member = self._members.get(entry.subject)
        return member[1].heard(entry) if member else None

    def admit(self, entries: Iterable[Entry], now: float) -> None:
        """Those that are calm, if there are enough like them. They have just been evaluated."""
        if needs_calm_steps():
            return
        alike = defaultdict[Hashable, list[Entry]](list)
        for entry in entries:
            try:
                if entry.may_join_at <= now and (key := admission.key_of(entry)):
                    alike[key].append(entry)
            except Exception as error:
                self._excuse(entry.subject, error)
        for key, own in alike.items():
            try:
                self._admit_alike(key, own, now)
            except Exception as error:
                self._excuse(own[0].subject, error)

    def _admit_alike(self, key: Hashable, entries: list[Entry], now: float) -> None:
        cohort = self._cohorts.get(key)
        lacking = FEWEST - (cohort.stepped_at(now) if cohort else 0)
        calm = [e for e in entries if len(entries) >= lacking and admission.is_calm(e, now)]
        if calm and len(calm) >= lacking:
            cohort = cohort or Cohort(admission.likeness_of(calm[0]), now)
            for entry in calm:
                entry.joined_at = now
                entry.may_join_at = now + REJOIN_AFTER * cohort.likeness.interval
            cohort.make_room(len(calm))
            for some in chunks(calm):
                self._members |= {e.subject: (e, cohort) for e in cohort.add(some)}
                if cohort.places:
                    self._cohorts[key] = cohort

    def release(self, subjects: Iterable[Subject]) -> None:
        """Must come before anything reads or changes their states."""
        leaving = _grouped(self._members.pop(subject, None) for subject in subjects)
        for cohort, entries in leaving.items():
            cohort.remove(entries)
            for entry in entries:
                if entry.state.heard - entry.joined_at >= SHORT_STAY * cohort.likeness.interval:
                    entry.may_join_at = entry.state.heard
        if not all(cohort.places for cohort in leaving):
            self._cohorts = {key: each for key, each in self._cohorts.items() if each.places}

    def step(
        self, plain: Rows, now: float, is_wanted: Callable[[Subject, float], bool] | None
    ) -> Iterator[tuple[Entry, bool]]:
        """Takes the rows that make a calm step out of `plain`, and releases the others' subjects.

        Yields, with its state up to date, each member that has a report due or that an observer
        wants to see, and whether it does.
        """
        for cohort, entries, rows in self._by_cohort(plain):
            try:
                is_calm, is_due = cohort.step(entries, rows, now)
            except Exception as error:  # nothing is changed until all is worked out
                self._excuse(entries[0].subject, error)
                continue
            entries, rows = [*compress(entries, is_calm)], [*compress(rows, is_calm)]
            for row in rows:
                del plain[row.subject]
            shown = dict.fromkeys(due := [*compress(entries, compress(is_due, is_calm))], False)
            if is_wanted:
                pairs = zip(entries, rows, strict=True)
                shown |= {entry: True for entry, row in pairs if is_wanted(row.subject, row.ts)}
            with cohort.restored([*shown]):
                cohort.note_reported(due, now)
                yield from shown.items()
        self.release(plain)

    def _by_cohort(self, plain: Rows) -> Iterator[tuple[Cohort, list[Entry], list[Row]]]:
        stepping = defaultdict[Cohort, tuple[list[Entry], list[Row]]](lambda: ([], []))
        for subject, own in plain.items():
            if (member := self._members.get(subject)) is None:
                if subject.name == ALL_QUEUES:
                    return  # each queue must see what it says in this tick
            elif len(own) == 1:
                (entry, cohort), shared = member, member[0].shared
                is_apart = not (shared.running or shared.frozen) and shared.service is None
                if is_apart and own[0].names == cohort.likeness.shape.names:
                    entries, rows = stepping[cohort]
                    entries.append(entry)
                    rows.append(own[0])
        for cohort, (entries, rows) in stepping.items():
            if 2 * len(entries) >= FEWEST:
                yield from zip(repeat(cohort), chunks(entries), chunks(rows))

    def encoded(self, entries: list[Entry]) -> list[bytes]:
        """Their states as they are saved, whether they are members or not."""
        with ExitStack() as stack:
            for cohort, own in _grouped(self._members.get(e.subject) for e in entries).items():
                stack.enter_context(cohort.restored(own, whole=True))
            return [entry.encoded() for entry in entries]


def _grouped(members: Iterable[tuple[Entry, Cohort] | None]) -> dict[Cohort, list[Entry]]:
    grouped = defaultdict[Cohort, list[Entry]](list)
    for entry, cohort in filter(None, members):
        grouped[cohort].append(entry)
    return grouped
