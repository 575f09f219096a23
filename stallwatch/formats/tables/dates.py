"""Dates as people write them. One reading holds for a whole file, and nothing is guessed."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

from stallwatch.formats.context import Context
from stallwatch.formats.limits import BadRecordError, shown
from stallwatch.formats.times import LAST_SECOND
from stallwatch.schemas.errors import UserError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_CLOCK = (
    r"(?:(?:,? +|T|, at | at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?P<part>[.,]\d+)?)?\s?(?P<half>[ap]\.?m\.?)?\s?"
    r"(?:(?:UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)(?: UTC)?|(?P<zone>[a-z]{1,5}))?)?"
)
_EITHER_WAY = r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<then>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(rf"(?:[a-z]{{3,9}}, )?{date}{_CLOCK}", re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        _EITHER_WAY,
        rf"(?P<day>\d\d?)\.?[- ]{_NAME}[- ](?P<year>\d{{4}}|\d\d)",
        rf"{_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
# As `date` prints it, with the year last.
_UNIX_DATE = re.compile(
    r"[a-z]{3},? ([a-z]{3} +\d\d?|\d\d? [a-z]{3}) (\d\d?:.{2,22}) (\d{4})", re.I
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-][\d:]{2,5})?")
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?|\d\.\d+[eE]\+?\d\d?")
_ROUNDED_EPOCH = re.compile(r"\d[.,]\d{1,5}E\+(09|1\d)")
_COMPACT = re.compile(r"20\d\d[01]\d[0-3]\d([0-2]\d[0-5]\d[0-5]\d)?")
# Days since 1900, from 1996 to 2064. No one counts seconds from so soon after 1970.
_SERIAL = re.compile(r"(3[5-9]|[45]\d)\d{3}([.,]\d+)?")
_SERIAL_ZERO = datetime(1899, 12, 30)


def looks_like_time(cell: str) -> bool:
    return bool(_EPOCH.fullmatch(cell) or _match(cell))


def time_in(line: str) -> str | None:
    """The time that a line of a log consists of, bar a label before it and rules around it."""
    if len(line) > 100:
        return None
    cell = _UNIX_DATE.sub(r"\1 \3 \2", " ".join(line.split())).strip("-=#*[] ")
    tails = (cell[word.start() :] for word in re.finditer(r"(?<!\S)\w", cell))
    return cell if _EPOCH.fullmatch(cell) else next(filter(_match, tails), None)


def _match(cell: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.fullmatch(cell) for spelling in _SPELLINGS)), None)


class Dates:
    def __init__(self, cells: Iterable[tuple[int, str]], context: Context) -> None:
        """`cells` are all the file's times, each with its line."""
        self._context = context
        self._zone_noted = context.settings.timezone is not None
        self._order = context.settings.date_order or self._order_of(cells)

    def read(self, cell: str) -> float:
        return self.readings(cell)[0]

    def read_after(self, cell: str, previous: float | None) -> float:
        """In the hour that clocks repeat, the reading that does not go back."""
        earlier, later = self.readings(cell)
        return earlier if previous is None or earlier > previous else later

    def readings(self, cell: str) -> tuple[float, float]:
        """The earlier and later meaning, which differ in the hour that clocks repeat."""
        moment = self._moment(cell)
        if not isinstance(moment, datetime):
            return moment, moment
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self._context.times.zone)
            if not self._zone_noted:
                self._zone_noted = True
                self._context.tally.note(
                    "times that state no zone are read as UTC; --timezone sets another", aside=True
                )
        first = min(moment.timestamp(), LAST_SECOND)
        if isinstance(moment.tzinfo, timezone):  # a fixed offset repeats no hour
            return first, first
        return first, min(max(first, moment.replace(fold=1).timestamp()), LAST_SECOND)

    def _moment(self, cell: str) -> datetime | float:
        if _ROUNDED_EPOCH.fullmatch(cell):
            raise BadRecordError(f"a spreadsheet has rounded the time {cell}: export it again")
        try:
            if _ISO.fullmatch(cell):
                return datetime.fromisoformat(cell)
            if _COMPACT.fullmatch(cell):
                return datetime.strptime(cell.ljust(14, "0"), "%Y%m%d%H%M%S")
            if _SERIAL.fullmatch(cell):
                days = float(cell.replace(",", "."))
                return _SERIAL_ZERO + timedelta(seconds=round(days * 86400))
            if match := _match(cell):
                return self._spelled(match.groupdict())
            return self._context.times[cell]
        except ValueError:
            raise BadRecordError(f"{shown(cell)} is not a date and time") from None

    def _spelled(self, parts: dict[str, str]) -> datetime:
        if "first" in parts:
            day_first = self._order == "dmy" or (self._order is None and parts["mark"] == ".")
            day, month = (parts["first"], parts["then"])[:: 1 if day_first else -1]
        else:
            day = parts["day"]
            month = parts.get("month") or str(_MONTHS.index(parts["name"][:3].lower()) + 1)
        hour = int(parts["hour"] or 0)
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"][0] in "pP")
        if (zone := (parts["zone"] or "").upper()) not in ("", "Z", "UTC", "GMT"):
            if not self._context.settings.timezone:
                raise UserError(f"the zone {zone} has several meanings: say which with --timezone")
            zone = ""
        date = f"{('20' + parts['year'])[-4:]}-{month:0>2}-{day:0>2}"
        clock = (
            f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}{parts['part'] or ''}"
        )
        return datetime.fromisoformat(f"{date}T{clock}{parts['offset'] or ('Z' if zone else '')}")

    def _order_of(self, cells: Iterable[tuple[int, str]]) -> str | None:
        proofs: dict[str, str] = {}
        doubt = None
        for line, cell in cells:
            if match := _SPELLINGS[1].fullmatch(cell):
                first, then = int(match["first"]), int(match["then"])
                if (first > 12) != (then > 12):
                    proofs.setdefault("dmy" if first > 12 else "mdy", cell)
                elif first != then and match["mark"] != ".":  # with dots, the day always leads
                    doubt = doubt or (line, cell)
        if len(proofs) == 2:
            raise UserError(
                f"{shown(proofs['dmy'])} has the day first, but {shown(proofs['mdy'])} the month"
            )
        if doubt and not proofs:
            self._context.line = doubt[0]
            raise UserError(
                f"{shown(doubt[1])} may have the day or the month first: "
                "say which with --date-order dmy or mdy"
            )
        return next(iter(proofs), None)
