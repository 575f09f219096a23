"""The SQL that gives each field of a job: a column, a side table or its library's own query."""

from collections.abc import Callable
from datetime import UTC, datetime

from stallwatch.formats.jobs.library import Field, SideTable
from stallwatch.formats.jobs.rows import JobRows
from stallwatch.sources.sql.servers import Server

# A library's jobs can be judged without these, which an account or an old version may lack.
_DISPENSABLE: dict[Field, str] = {
    "error": "errors cannot be read",
    "worker": "workers cannot be named",
    "lost": "dead workers cannot be told from stuck ones",
    "dead_letter_of": "dead letter queues are known only by their names",
}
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
        if library := self._library:
            for field in dict.fromkeys([*library.sql, *_DISPENSABLE]):
                if field not in reader.overruled:
                    self._refine(field, library.sql.get(field, ""), note)
        server.rows(f"{self.query(0)} WHERE 1 = 0")

    def query(self, now: float) -> str:
        cells = (self._dated(sql, now) if f == "lost" else sql for f, sql in self.sql.items())
        return f"SELECT {', '.join(cells)} FROM {self.table}"

    def side_rows(self, field: Field, side: SideTable) -> str:
        """The clauses that find the side table's rows for this field, of all jobs."""
        types = ", ".join(f"'{kind}'" for kind in side.types.get(field, ()))
        condition = f"s.type IN ({types})" if types else "1 = 1"
        return f"FROM {self._schema}{side.name} s WHERE {condition}"

    def _refine(self, field: Field, better: str, note: Callable[[str], object]) -> None:
        """The library's own query if the server takes it, else the plain column, else nothing."""
        column = self.sql.pop(field, "")
        better = better.replace("{schema}", self._schema).replace("{column}", column or "NULL")
        refusal = ""
        for sql in filter(None, (better, column)):
            if not (refusal := self._refusal(sql)):
                self.sql[field] = sql
                return
        if refusal and field not in _DISPENSABLE:
            raise self._server.address.mistake(refusal)
        if refusal:
            note(f"{_DISPENSABLE[field]}: {refusal}")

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
