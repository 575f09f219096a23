"""Puts a tick's records in one order, whatever order they came in."""

from collections import defaultdict
from math import inf

from stallwatch.schemas.records import (
    ALL_QUEUES,
    Action,
    Element,
    Freeze,
    JobEvent,
    Registry,
    Row,
    Sample,
    Series,
    Subject,
    System,
)
from stallwatch.schemas.vocabulary import STATEMENTS
from stallwatch.series.queue.jobs import PHASES
from stallwatch.series.rows import merged, rows_of

IN_ORDER = frozenset({System.JOBS, System.METRIC, System.MONITOR})
GROUP = System.GROUP.value


def _order(record: Element) -> tuple[object, ...]:
    """Any total order gives one result for any order of input. This one is also the likeliest."""
    if type(record) is JobEvent:
        phase, attempt = PHASES[record.event], record.attempt
        # An attempt is handed back after it started, and one with no number comes last.
        place = (attempt or inf) if phase else attempt and attempt + 0.5
        rest = (record.subject, record.kind, record.worker, record.error, record.run_at or 0)
        return record.ts, 1, record.job, place, phase, record.event, rest
    if isinstance(record, Sample):
        return record.ts, 2, record.series, record.value
    if isinstance(record, Row):
        return record.ts, 2, Series(record.subject, *record.names[0]), record.values[0]
    if isinstance(record, Registry):
        return record.ts, 0, record.subject, record.kinds
    if isinstance(record, Action):
        return record.ts, 4, record.id
    assert isinstance(record, Freeze)
    return record.ts, 3, record.subject, record.frozen


def separate(elements: list[Element]) -> tuple[dict[Subject, list[Row]], list[Element]]:
    """Most samples need only be sorted by subject. The rest are put in a total order."""
    plain: dict[Subject, list[Row]] = defaultdict(list)
    loose: dict[Subject, list[Sample]] = defaultdict(list)
    ordered: list[Element] = []
    for each in elements:
        if type(each) is Row:
            if each.subject.system in IN_ORDER:
                ordered += each.samples()
            else:
                plain[each.subject].append(each)
        elif type(each) is Sample and (series := each.series).signal not in STATEMENTS:
            (ordered if series.subject.system in IN_ORDER else loose[series.subject]).append(each)
        else:
            ordered.append(each)
    for subject, samples in loose.items():
        plain[subject] += rows_of(subject, samples)
    for subject in [s for s in plain if s.system == GROUP and s.name == ALL_QUEUES]:
        ordered += merged(plain.pop(subject))
    if len(ordered) > 1:
        ordered.sort(key=_order)
    return plain, ordered
