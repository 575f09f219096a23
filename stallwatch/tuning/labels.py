"""The labels file: read as a spreadsheet saves it, and drafted from a replay."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import islice
from math import ceil

from msgspec.structs import replace

from stallwatch.detectors.evaluate import causes
from stallwatch.formats.context import Context
from stallwatch.formats.framing.compression import as_text
from stallwatch.formats.limits import BadRecordError, shown
from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.tables.dates import Dates, looks_like_time
from stallwatch.formats.tables.grid import HEADER_WITHIN, Row, rows_of
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.input import Input
from stallwatch.schemas.records import Action, Subject
from stallwatch.tuning.pages import pages
from stallwatch.tuning.score import Label

OUTSIDE = "it lies outside the recording's time"

_NEEDED = ("start", "end", "subject")
_TITLES = {
    "start": ("start", "starttime", "started", "startedat", "begin", "from"),
    "end": ("end", "endtime", "ended", "endedat", "resolved", "resolvedat", "until", "to"),
    "subject": ("subject", "subjectname", "queue", "queuename", "entity"),
    "cause": ("cause",),
    "system": ("system",),
    "cluster": ("cluster",),
}
# A spreadsheet that expects another separator starts a cell there, whatever the quoting.
_FORMULA = re.compile(r"""(^|[;,\t\r\n])(?=[\s"]{0,100}[=+\-@'])""")
_DEFUSED = re.compile(r"(^|[;,\t\r\n])'")


def read_labels(data: bytes, name: str, settings: Input, tally: Tally) -> list[Label]:
    """One bad row refuses the file, since a score without it would be wrong."""
    context = Context(settings, tally)
    context.begin(name, 0, stem=name)
    try:
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise BadRecordError("this is a workbook: save it as CSV")
        text = as_text(data)
        return list(_labels(rows_of(text, _separator(text), context), context))
    except (BadRecordError, UserError) as error:
        raise UserError(f"{context.place}: {error}") from None


def _labels(rows: Iterator[Row], context: Context) -> Iterator[Label]:
    header, columns = _header(rows)
    start, end = columns["start"], columns["end"]
    body = [row for row in rows if looks_like_time(row.cell(start)) or not _is_aside(row, header)]
    dates = Dates(((row.line, row.cell(c)) for row in body for c in (start, end)), context)
    for row in body:
        context.line = row.line
        row.check_width(len(header.cells))
        cells = {title: _DEFUSED.sub(r"\1", row.cell(c)) for title, c in columns.items()}
        if empty := [title for title in _NEEDED if not cells[title]]:
            raise BadRecordError(f"the {empty[0]} is empty")
        since, until = dates.readings(cells["start"])[0], dates.readings(cells["end"])[1]
        if until < since:
            raise BadRecordError("it ends before it starts")
        if until == since and ":" not in cells["end"] and not cells["end"].isdigit():
            raise BadRecordError("give the start and the end a time of day")
        said, names = cells.get("cause", ""), causes().names()
        cause = next((name for name in names if plain(name) == plain(said)), None)
        if plain(said) and cause is None:
            context.tally.note(
                f"{context.place}: {shown(said)} is not one of stallwatch's causes, "
                f"so any will do{_near(said, names)}"
            )
        where = (cells.get("cluster", ""), cells.get("system", "").lower())
        yield Label(since, until, cells["subject"], cause, *where, row.line)


def _separator(text: str) -> str:
    """The header tells, since a short file's notes may hold more semicolons than it has commas."""
    lines = text.splitlines()[:HEADER_WITHIN]
    return max(
        ",;\t|", key=lambda mark: max((len(_columns(x.split(mark))) for x in lines), default=0)
    )


def _columns(cells: list[str]) -> dict[str, int]:
    titles = [plain(cell).removesuffix("utc") for cell in cells]
    return {
        name: titles.index(spelling)
        for name, spellings in _TITLES.items()
        for spelling in reversed(spellings)  # so that the first spelling wins
        if spelling in titles
    }


def _header(rows: Iterator[Row]) -> tuple[Row, dict[str, int]]:
    fewest = list(_NEEDED)
    for row in islice(rows, HEADER_WITHIN):
        columns = _columns(row.cells)
        if not (lacking := [title for title in _NEEDED if title not in columns]):
            return row, columns
        fewest = min(fewest, lacking, key=len)
    raise BadRecordError(
        f"there is no column {fewest[0]!r}: the header must name start, end and subject"
    )


def _is_aside(row: Row, header: Row) -> bool:
    return row.cells == header.cells or row.is_footer() or row.cells[0].startswith("#")


def _near(word: str, choices: Collection[str]) -> str:
    near = get_close_matches(word, choices, n=1)
    return f"; did you mean {shown(str(near[0]))}?" if near else ""


def place_labels(
    labels: Iterable[Label], subjects: Collection[Subject], first: float, last: float
) -> tuple[list[Label], list[tuple[Label, str]]]:
    """Those that a recording of these subjects and times can judge, and why it cannot the rest."""
    alike = defaultdict[str, list[Subject]](list)
    for subject in sorted(subjects):
        alike[_loosely(subject.name)].append(subject)
    placed: dict[Label, Label] = {}
    unplaced = []
    for label in labels:
        near = alike.get(_loosely(label.subject), [])
        names = {subject.name for subject in near}
        label = replace(label, subject=names.pop()) if len(names) == 1 else label
        if label.end < first or label.start > last:
            unplaced.append((label, OUTSIDE))
        elif any(map(label.names, near)):
            placed.setdefault(replace(label, line=0), label)  # a row pasted twice is one fault
        elif label.subject in (subject.name for subject in near):
            homes = ", ".join(f"system {s.system} and cluster {s.cluster}" for s in near[:3])
            unplaced.append((label, f"the recording has it only with {homes}"))
        else:
            hint = _near(label.subject, {subject.name for subject in subjects})
            unplaced.append((label, f"the recording has no such subject{hint}"))
    return list(placed.values()), unplaced


def _loosely(name: str) -> str:
    """People change letter case, and spreadsheets drop spaces and a number's leading zeros."""
    return " ".join(name.split()).casefold().lstrip("0")


def draft_labels(messages: Iterable[Incident], last: float) -> bytes:
    """A row for each page, as if all were right."""
    rows = []
    for page in pages(messages):
        subject, end = page.subject, min(page.resolved, last)
        said = page.as_of(end)
        rows.append((page.onset, end, subject, said.cause, said.summary))
    return _as_csv(rows)


def verdict_labels(latest: Iterable[Incident], verdicts: list[Action], now: float) -> bytes:
    """Each page is taken for a fault unless someone called it normal, and so is what was missed."""
    normal = {each.incident for each in verdicts if each.kind == "normal"}
    rows = [(v.start, v.end, v.target, v.cause, v.note) for v in verdicts if v.kind == "missed"]
    for last in latest:
        if last.severity != "info" and last.id not in normal and "duplicate_of" not in last.facts:
            end = last.at.timestamp() if last.status == "resolved" else now
            rows.append((last.started_at.timestamp(), end, last.subject, last.cause, last.summary))
    return _as_csv(sorted(rows))


def _as_csv(rows: list[tuple[float, float, Subject, str, str]]) -> bytes:
    """Excel needs the byte order mark."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow([*_TITLES, "note"])
    for start, end, subject, cause, note in rows:
        words = (subject.name, cause, subject.system, subject.cluster, note)
        times = (_stamp(start), _stamp(ceil(end)))
        writer.writerow([*times, *(_FORMULA.sub(r"\1'", word) for word in words)])
    return out.getvalue().encode("utf-8-sig")


def _stamp(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
