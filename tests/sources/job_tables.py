"""A job table that a test can write to, in each of the three databases."""

import sqlite3
import time
import uuid
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psycopg
import pymysql

from stallwatch.formats.jobs.rows import NEVER
from stallwatch.schemas.records import JobEvent

TIME_TYPES = {"postgresql": "timestamptz", "mysql": "datetime(6)", "sqlite": "text"}
USUAL = (
    "id integer PRIMARY KEY, queue varchar(50), kind varchar(50), args varchar(50), "
    "queued_at TIME, started_at TIME, finished_at TIME"
)


class Table:
    def __init__(self, server_url):
        self.server_url, self.dialect = server_url, server_url.partition(":")[0]
        self.name = f"jobs_{uuid.uuid4().hex[:8]}"
        self.url = f"{server_url}?table={self.name}&interval=0.05"
        self.zone = UTC
        self.connection = self.connect()

    def connect(self):
        parts = urlsplit(self.server_url)
        if self.dialect == "postgresql":
            return psycopg.connect(self.server_url)
        if self.dialect == "sqlite":
            connection = sqlite3.connect(parts.path)
            connection.execute("PRAGMA journal_mode = WAL")
            return connection
        login = {"user": parts.username, "password": parts.password, "database": parts.path[1:]}
        connection = pymysql.connect(host=parts.hostname, port=parts.port, **login)
        connection.query("SET time_zone = '+00:00'")
        return connection

    def create(self, columns=USUAL, time_type=None):
        columns = columns.replace("TIME", time_type or TIME_TYPES[self.dialect])
        self.run(f"CREATE TABLE JOBS ({columns})")
        return self

    def run(self, statement, rows=None, connection=None):
        """In the statement, JOBS is this table. Given a connection, it does not commit."""
        statement = statement.replace("JOBS", self.name)
        cursor = (connection or self.connection).cursor()
        if rows is None:
            cursor.execute(statement)
        else:
            marked = statement if self.dialect == "sqlite" else statement.replace("?", "%s")
            cursor.executemany(marked, rows)
        if connection is None:
            self.connection.commit()

    def insert(self, *rows, connection=None):
        names, marks = ", ".join(rows[0]), ", ".join("?" * len(rows[0]))
        values = [tuple(row.values()) for row in rows]
        self.run(f"INSERT INTO JOBS ({names}) VALUES ({marks})", values, connection)

    def update(self, job, **cells):
        changes = ", ".join(f"{name} = ?" for name in cells)
        self.run(f"UPDATE JOBS SET {changes} WHERE id = ?", [(*cells.values(), job)])

    def ago(self, seconds=0):
        at = datetime.fromtimestamp(time.time() - seconds, self.zone)
        return (at if self.dialect == "postgresql" else at.replace(tzinfo=None)).isoformat(" ")

    def job(self, job, queued, started=None, finished=None, **cells):
        times = {"queued_at": queued, "started_at": started, "finished_at": finished}
        stamps = {name: None if age is None else self.ago(age) for name, age in times.items()}
        return {"id": job, **stamps, **cells}


def fates(records, now=None):
    """The queue of each job, and where its last event leaves it."""
    now, words = now or time.time(), []
    for last in {r.job: r for r in records if isinstance(r, JobEvent)}.values():
        if last.run_at == NEVER:
            fate = "held"
        elif last.event == "queued":
            fate = "later" if (last.run_at or 0) > now + 60 else "waiting"
        elif last.event == "failed":
            fate = "retrying" if last.run_at else "lost"
        else:
            fate = "running" if last.event == "started" else last.event
        words.append(f"{last.subject.name} {fate}")
    return sorted(words)
