"""Puts a tick's records in one order, whatever order they came in."""

from collections import defaultdict
from math import inf

from stallwatch.schemas.records import (
    ALL_QUEUES,
    Action,
    Freeze,
    JobEvent,
    Record,
    Registry,
    Sample,
    Subject,
    System,
)
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.jobs import PHASES
from stallwatch.series.queue.observed import TABLE_READ

IN_ORDER = frozenset({System.JOBS, System.METRIC, System.MONITOR})
GROUP = System.GROUP.value
STATEMENTS = TABLE_READ | {Queue.INFO, Queue.DEAD_LETTER_OF}


def _order(record: Record) -> tuple[object, ...]:
    """Any total order gives one result for any order of input. This one is also the likeliest."""
    if type(record) is JobEvent:
        phase, attempt = PHASES[record.event], record.attempt
        # An attempt is handed back after it started, and one with no number comes last.
        place = (attempt or inf) if phase else attempt and attempt + 0.5
        rest = (record.subject, record.kind, record.worker, record.error, record.run_at or 0)
        return record.ts, 1, record.job, place, phase, record.event, rest
    if isinstance(record, Sample):
        return record.ts, 2, record.series, record.value
    if isinstance(record, Registry):
        return record.ts, 0, record.subject, record.kinds
    if isinstance(record, Action):
        return record.ts, 4, record.id
    assert isinstance(record, Freeze)
    return record.ts, 3, record.subject, record.frozen


def separate(records: list[Record]) -> tuple[dict[Subject, list[Sample]], list[Record]]:
    """Most samples need only be sorted by subject. The rest are put in a total order."""
    plain: dict[Subject, list[Sample]] = defaultdict(list)
    ordered: list[Record] = []
    for record in records:
        if type(record) is Sample and (series := record.series).signal not in STATEMENTS:
            plain[series.subject].append(record)
        else:
            ordered.append(record)
    for subject in list(plain):
        if subject.system in IN_ORDER or (subject.name == ALL_QUEUES and subject.system == GROUP):
            ordered += plain.pop(subject)
    if len(ordered) > 1:
        ordered.sort(key=_order)
    return plain, ordered
