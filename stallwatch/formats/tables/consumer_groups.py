"""What `kafka-consumer-groups --describe` prints, once or again and again under a date."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from stallwatch.formats.context import Context
from stallwatch.formats.limits import text
from stallwatch.formats.mapping.mapper import Named
from stallwatch.formats.tables.dates import Dates, time_in
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Form, Series, System
from stallwatch.schemas.vocabulary import Queue

FORMAT = "kafka-consumer-groups"
HEADER = re.compile(
    r"^ *(GROUP\s+)?TOPIC\s+PARTITION\s+(LEADER-EPOCH\s+)?CURRENT-OFFSET\s+LOG-END-OFFSET\s+LAG\b",
    re.MULTILINE,
)
_STATE = re.compile(r"[Cc]onsumer group ['`](.+)['`] (has no active members|is rebalancing)")
_NUMBER = r"\s++(-?\d++|-|unknown)"
_OFFSETS = (Queue.COMMITTED_OFFSET, Queue.END_OFFSET, Queue.WAITING)
_LONGEST_ROW = 2000  # characters; a topic's name has 249 at most


@dataclass
class _Description:
    """Of one group at one time."""

    partitions: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    members: set[str] = field(default_factory=set)


def read(content: str, context: Context) -> Iterator[None]:
    """Yields after each time. Other lines, such as the tool's errors, are passed over."""
    lines = [line.strip() for line in content.splitlines()]
    dated = {number: found for number, line in enumerate(lines, 1) if (found := time_in(line))}
    dates, ts = Dates(dated.items(), context), None
    groups: dict[str, _Description] = {}
    row, unnamed = None, context.settings.subject or context.stem
    for context.line, line in enumerate(lines, 1):
        if header := HEADER.match(line):
            row = _row_under(header)
        elif row and len(line) < _LONGEST_ROW and (cells := row.fullmatch(line)):
            group, topic, partition, *offsets, member = cells.groups("")
            described = groups.setdefault(group or unnamed, _Description())
            if topic != "-" and (topic, partition) in described.partitions:
                raise UserError(
                    "a partition comes again: save the output of `date` before each run"
                )
            described.partitions[topic, partition] = offsets
            described.members.add(member.strip("- "))
        elif state := _STATE.search(line):
            unnamed = context.settings.subject or state[1]  # releases up to 2.1 have no GROUP
        elif context.line in dated:
            _emit(groups, ts, context)
            groups, ts = {}, dates.read_after(dated[context.line], ts)
            yield
    _emit(groups, ts, context)


def _row_under(header: re.Match[str]) -> re.Pattern[str]:
    """Columns are padded, but not reliably, and the name of a group or client may have spaces."""
    group = r"(.+?)\s++" if header[1] else "()"
    epoch = r"\s++\S++" if header[2] else ""
    return re.compile(rf"{group}(\S++){_NUMBER}{epoch}{_NUMBER * 3}(?:\s++(.*))?")


def _emit(groups: dict[str, _Description], ts: float | None, context: Context) -> None:
    for group, described in groups.items():
        subject, at = context.subject(System.GROUP, None, group), context.time(ts)
        members = len(described.members - {""})
        context.add(Named(Series(subject, Queue.WORKERS, Form.LEVEL)), at, members)
        for (topic, partition), offsets in described.partitions.items():
            labels = (("partition", partition), ("topic", text(topic, "the topic")))
            for signal, offset in zip(_OFFSETS, offsets, strict=True):
                if offset[-1].isdigit():
                    series = Series(subject, signal, Form.LEVEL, "", labels)
                    context.add(Named(series), at, float(offset))
