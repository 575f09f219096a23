"""The queries that find a job table's unfinished and lately finished rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from stallwatch.formats.jobs.library import Field
from stallwatch.formats.jobs.rows import JobRows
from stallwatch.formats.jobs.states import ENDINGS
from stallwatch.formats.limits import MALFORMED, shown
from stallwatch.formats.times import Times, from_epoch, zone_named
from stallwatch.schemas.input import Input
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import MINUTE
from stallwatch.sources.sql.selection import Selection
from stallwatch.sources.sql.servers import Row, Server, Sqlite

MOST_IDS = 500  # in one query; older SQLite takes 999 values
MOST_AHEAD = 15 * MINUTE  # more than clocks drift, and less than any zone's offset

_END_TIMES: tuple[Field, ...] = ("finished_at", "failed_at", "cancelled_at")


class JobTable:
    def __init__(
        self, server: Server, name: str, settings: Input, note: Callable[[str], object]
    ) -> None:
        self._server, self._settings = server, settings
        self._types = server.columns(name)
        if not self._types:
            raise server.address.mistake(f"there is no table {name!r}; name it with table=")
        self.reader = JobRows(self._types, settings, note)
        self._selection = Selection(server, name, self.reader, note)
        self._column = self._selection.sql
        self.fields = list(self._column)
        """Of each row's cells."""
        self._zone = zone_named(settings.timezone)
        self._example: Any = None

    def newest_id(self) -> int | None:
        """None unless ids are numbers. The newest rows also show how the table writes a time."""
        job, queued = self._column["id"], self._column["queued_at"]
        numbered = "int" in self._type_of("id").lower()
        if self._example is not None and not numbered:
            return None
        query = f"SELECT {job}, {queued} FROM {self._selection.table} ORDER BY {job} DESC LIMIT 20"
        newest = self._server.rows(query)
        if self._example is None and newest:
            self._example = self._checked([stamp for _, stamp in newest])
        return newest[0][0] if newest and isinstance(newest[0][0], int) else None

    def active(
        self, now: float, since: float | None, above: int | None, ordered: bool
    ) -> Iterator[list[Row]]:
        """Rows that are open or ended at `since` or later, of those with an id `above` this."""
        conditions: list[str] = []
        values: list[object] = []
        if since is not None and self._example is not None:
            condition, values = self._open_or_ended(since, is_sweep=above is None)
            conditions.append(condition)
        if above is not None:
            conditions.append(f"{self._column['id']} > {above:d}")
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        order = f" ORDER BY {self._column['queued_at']}" if ordered else ""
        return self._server.chunks(self._selection.query(now) + where + order, values)

    def with_ids(self, now: float, ids: list[Any]) -> Iterator[list[Row]]:
        select = self._selection.query(now)
        for first in range(0, len(ids), MOST_IDS):
            some = ids[first : first + MOST_IDS]
            marks = ", ".join([self._server.mark] * len(some))
            yield self._server.rows(f"{select} WHERE {self._column['id']} IN ({marks})", some)

    def queued_since(self, starts: list[float]) -> list[int]:
        """How many jobs have been queued since each of these times, from one scan."""
        if self._example is None:
            return [0] * len(starts)
        column, rows = self._column["queued_at"], f"FROM {self._selection.table}"
        if side := self._selection.sides.get("queued_at"):
            column = f"s.{side.columns['queued_at']}"
            rows = self._selection.side_rows("queued_at", side)
        tests = [self._not_before(column, self._type_of("queued_at"), start) for start in starts]
        counts = ", ".join(f"COUNT(CASE WHEN {condition} THEN 1 END)" for condition, _ in tests)
        values = [value for _, bounds in tests for value in bounds]
        return list(self._server.rows(f"SELECT {counts} {rows}", values)[0])

    def oldest_success(self) -> float | None:
        """How far back the table still has the jobs that went well."""
        column = self._column
        if "status" in column:
            states = self.reader.states.items()
            went_well = f"{self._status()} IN ({_listed(w for w, s in states if s == 'succeeded')})"
        elif "finished_at" in column:
            went_well = f"NOT {self._unset('finished_at')}"
        else:
            return None
        when = column.get("finished_at", column["queued_at"])
        query = f"SELECT min({when}) FROM {self._selection.table} WHERE {went_well}"
        ((stamp,),) = self._server.rows(query)
        return Times(self._zone)[stamp] if _is_time(stamp) else None

    def _status(self) -> str:
        return f"LOWER(CAST({self._column['status']} AS {self._server.text_type}))"

    def _open(self) -> list[str]:
        """Conditions, any of which makes a row one that may not have ended."""
        column = self._column
        unended = [self._unset(f) for f in ("finished_at", "cancelled_at") if f in column]
        if failed := column.get("failed_at"):
            again = [f"{column[f]} > {failed}" for f in ("run_at", "started_at") if f in column]
            unended.append(f"({' OR '.join([self._unset('failed_at'), *again])})")
        if "status" not in column:
            return [f"({' AND '.join(unended) or '1 = 1'})"]
        status = self._status()
        unended.append(f"COALESCE({status}, '') NOT IN ({self._words(ended=True)})")
        if self.reader.library:
            return unended[-1:]
        return [f"({' AND '.join(unended)})", f"{status} IN ({self._words(ended=False)})"]

    def _words(self, ended: bool) -> str:
        states = self.reader.states.items()
        return _listed(word for word, state in states if (state in ENDINGS) == ended)

    def _open_or_ended(self, since: float, is_sweep: bool) -> tuple[str, list[object]]:
        """A sweep scans a side table once, rather than look every job up in it."""
        selection, either, scans = self._selection, self._open(), []
        values: list[object] = []
        scan_values: list[object] = []
        for field in self._end_times():
            if is_sweep and (side := selection.sides.get(field)):
                recent, bounds = self._not_before(f"s.{side.columns[field]}", "", since)
                scans.append(f"SELECT s.{side.key} {selection.side_rows(field, side)} AND {recent}")
                scan_values += bounds
            else:
                recent, bounds = self._not_before(self._column[field], self._type_of(field), since)
                either.append(recent)
                values += bounds
        condition = f"({' OR '.join(either)})"
        if scans:
            ids = " UNION ".join([f"SELECT j.id FROM {selection.table} WHERE {condition}", *scans])
            condition = f"j.id IN (SELECT id FROM ({ids}) ids)"
        return condition, values + scan_values

    def _type_of(self, field: Field) -> str:
        return self._types.get(self.reader.columns.get(field, ""), "")

    def _unset(self, field: Field) -> str:
        column = self._column[field]
        if isinstance(self._example, datetime):
            return f"{column} IS NULL"
        blank = "''" if isinstance(self._example, str) else "0"
        return f"({column} IS NULL OR {column} = {blank})"

    def _end_times(self) -> list[Field]:
        fields = [field for field in _END_TIMES if field in self._column]
        if "status" in self._column and not self.reader.library:  # it may end a job by itself
            fields.append("updated_at" if "updated_at" in self._column else "started_at")
        return fields

    def _not_before(self, column: str, column_type: str, since: float) -> tuple[str, list[object]]:
        """The bare column against a value of its own kind, so that an index can serve."""
        example, mark = self._example, self._server.mark
        condition = f"{column} >= {mark}"
        local = datetime.fromtimestamp(int(since), self._zone)
        if isinstance(example, datetime):
            return condition, [self._server.moment(local, column_type)]
        if not isinstance(example, str) or "-" not in example:
            unit = round(float(example) / from_epoch(float(example)))
            return condition, [
                str(int(since) * unit) if isinstance(example, str) else int(since) * unit
            ]
        day = (local - timedelta(days=1)).date().isoformat()  # text sorts by day in any spelling
        if not isinstance(self._server, Sqlite):
            return condition, [day]
        exact = f"COALESCE(julianday({column}) >= julianday(?), 1)"
        bound = local.replace(tzinfo=None) if _is_zoneless(example) else local
        return f"({condition} AND {exact})", [day, bound.isoformat(" ")]

    def _checked(self, stamps: list[object]) -> object:
        """The first that is a time, once its zone is beyond doubt."""
        column, mistake = self.reader.columns.get("queued_at"), self._server.address.mistake
        stamp = next(filter(_is_time, stamps), None)
        if stamp is None:
            raise mistake(f"{column} holds {shown(stamps[0])}, not a time; set queued_at=COLUMN")
        if self._settings.timezone or not _is_zoneless(stamp):
            return stamp
        ahead = Times(UTC)[stamp] - self._server.now()
        if ahead > MOST_AHEAD:
            doubt = f"its newest row would be {duration(ahead)} in the future in UTC"
        elif self._server.off_utc and not self.reader.library:  # those write UTC
            doubt = "the server is not set to UTC"
        else:
            return stamp
        raise mistake(
            f"{column} states no time zone, and {doubt}; "
            "say which it is in, such as timezone=UTC or timezone=Europe/Berlin"
        )


def _listed(words: Iterable[str]) -> str:
    """A word that would need quoting is left to the reader to judge."""
    return ", ".join(f"'{word}'" for word in words if re.fullmatch(r"[\w .-]+", word)) or "NULL"


def _is_time(stamp: object) -> bool:
    try:
        return Times(UTC)[stamp] > 0
    except MALFORMED:
        return False


def _is_zoneless(stamp: object) -> bool:
    return Times(UTC)[stamp] != Times(zone_named("Etc/GMT-1"))[stamp]
