"""A table that lists the kinds of job that workers can run."""

import math
from collections import defaultdict

from stallwatch.formats.jobs.columns import USUAL
from stallwatch.formats.limits import MAX_KINDS
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import ALL_QUEUES, Registry, Subject, System
from stallwatch.sources.sql.servers import Server


class KindTable:
    def __init__(self, server: Server, table: str, column: str, cluster: str) -> None:
        self._server, self._table, self._column, self._cluster = server, table, column, cluster
        self._read_at = -math.inf

    def read_if_due(self, now: float) -> list[Registry]:
        return self.read(now) if now - self._read_at >= MINUTE else []

    def read(self, now: float) -> list[Registry]:
        server = self._server
        columns = {name.lower(): server.quoted(name) for name in server.columns(self._table)}
        if not columns:
            raise server.address.mistake(f"registry: there is no table {self._table!r}")
        wanted = [self._column.lower()] if self._column else [*USUAL["kind"], "name"]
        kind = next((columns[name] for name in wanted if name in columns), None)
        if kind is None:
            raise server.address.mistake(
                f"registry: {self._table!r} has no column {wanted[0]!r}; set registry_column="
            )
        queue = next((columns[name] for name in USUAL["queue"] if name in columns), "NULL")
        query = f"SELECT DISTINCT {queue}, {kind} FROM {server.table(self._table)}"
        rows = server.rows(f"{query} WHERE {kind} IS NOT NULL LIMIT {MAX_KINDS + 1}")
        if len(rows) > MAX_KINDS:
            raise server.address.mistake(f"registry: it has over {MAX_KINDS:,} kinds")
        kinds = defaultdict(set)
        for name, listed in rows:
            kinds[str(name or ALL_QUEUES)].add(str(listed).strip())
        self._read_at = now
        return [
            Registry(now, Subject(System.JOBS, self._cluster, name), tuple(sorted(kinds[name])))
            for name in sorted(kinds)
        ]
