"""The SQL that gives each field of a job: a column, a side table or its library's own query."""

from collections.abc import Callable
from datetime import UTC, datetime

from stallwatch.formats.jobs.library import Field, SideTable
from stallwatch.formats.jobs.rows import JobRows
from stallwatch.sources.sql.servers import Server

# A library's jobs can be judged without these, which an account or an old version may lack.
_DISPENSABLE: tuple[Field, ...] = ("error", "worker", "lost", "dead_letter_of")
_STALE = "{stale}"


class Selection:
    def __init__(
        self, server: Server, name: str, reader: JobRows, note: Callable[[str], object]
    ) -> None:
        self._server, self._library = server, reader.library
        self._schema = f"{server.quoted(name.partition('.')[0])}." if "." in name else ""
        self.table = f"{server.table(name)} j"
        self.sides = {field: side for side in reader.side_tables for field in side.columns}
        self.sql: dict[Field, str] = {"id": ""}
        """Only these are ever selected, in this order."""
        self.sql |= {field: f"j.{server.quoted(title)}" for field, title in reader.columns.items()}
        for field, side in self.sides.items():
            rows = f"{self.side_rows(field, side)} AND s.{side.key} = j.{side.on}"
            self.sql[field] = f"(SELECT max(s.{side.columns[field]}) {rows})"
        if self._library:
            self._refine(reader.overruled, note)
        server.rows(f"{self.query(0)} WHERE 1 = 0")

    def query(self, now: float) -> str:
        cells = (self._dated(sql, now) if f == "lost" else sql for f, sql in self.sql.items())
        return f"SELECT {', '.join(cells)} FROM {self.table}"

    def side_rows(self, field: Field, side: SideTable) -> str:
        """The clauses that find the side table's rows for this field, of all jobs."""
        types = ", ".join(f"'{kind}'" for kind in side.types.get(field, ()))
        condition = f"s.type IN ({types})" if types else "1 = 1"
        return f"FROM {self._schema}{side.name} s WHERE {condition}"

    def _refine(self, overruled: set[Field], note: Callable[[str], object]) -> None:
        assert self._library
        for field in dict.fromkeys([*self._library.sql, *_DISPENSABLE]):
            own = self._library.sql.get(field, "").replace("{schema}", self._schema)
            own = own.replace("{column}", self.sql.get(field, "NULL"))
            choices = [sql for sql in (own, self.sql.get(field)) if sql and field not in overruled]
            for sql in choices:
                if not (refusal := self._refusal(sql)):
                    self.sql[field] = sql
                    break
                if sql is choices[-1] and field not in _DISPENSABLE:
                    raise self._server.address.mistake(refusal)
                if sql is choices[-1]:
                    self.sql.pop(field, None)
                    what = "dead workers cannot be told from stuck ones" if field == "lost" else ""
                    note(f"{what or f'no {field} is read'}: {refusal}")

    def _refusal(self, sql: str) -> str:
        try:
            self._server.rows(f"SELECT {self._dated(sql, 0)} FROM {self.table} WHERE 1 = 0")
        except Exception as error:
            if not self._server.is_mistake(error):
                raise
            self._server.close()  # its transaction has failed
            return self._server.address.explain(error).partition(" LINE ")[0]
        return ""

    def _dated(self, sql: str, now: float) -> str:
        limit = self._library.stale_after if self._library else 0
        stale = datetime.fromtimestamp(int(now - limit), UTC)
        return sql.replace(_STALE, f"'{self._server.moment(stale, '')}'")
