"""What differs between PostgreSQL, MySQL and SQLite. Every connection is read-only."""

import re
import sqlite3
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from stallwatch.io.drivers import driver
from stallwatch.io.urls import Address
from stallwatch.sources.poller import CONNECT_TIMEOUT, READ_TIMEOUT

Row = tuple[Any, ...]
CHUNK = 5000


class Server(ABC):
    mark, quote_mark, text_type = "%s", '"', "TEXT"

    def __init__(self, address: Address) -> None:
        self.address = address
        self.off_utc = False
        """Whether the server's own time zone is another than UTC."""
        self._connection: Any = None

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def is_mistake(self, error: Exception) -> bool:
        """As opposed to an outage."""

    @abstractmethod
    def columns(self, table: str) -> dict[str, str]:
        """Types by name, from the catalogue, so that no right to read every column is needed."""

    @abstractmethod
    def tables(self, name: str) -> list[str]:
        """The tables and views of this name, with the schema of those that need it."""

    @abstractmethod
    def now(self) -> float: ...

    def moment(self, local: datetime, column_type: str) -> str:
        """A time in the table's zone, as it compares with a column of this type."""
        return local.isoformat(" ")

    def quoted(self, name: str) -> str:
        quote = self.quote_mark
        name = quote + name.replace(quote, quote * 2) + quote
        return name.replace("%", "%%") if self.mark == "%s" else name

    def table(self, name: str) -> str:
        return ".".join(map(self.quoted, name.split(".", 1)))

    def chunks(self, query: str, values: Sequence[object] = ()) -> Iterator[list[Row]]:
        """Each query has a transaction of its own, so that none is left open between polls."""
        self._connection = self._connection or self._connect()
        with closing(self._cursor()) as cursor:
            cursor.execute(query, tuple(values))
            while rows := cursor.fetchmany(CHUNK):
                yield rows
        self._connection.rollback()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Row]:
        return [row for chunk in self.chunks(query, values) for row in chunk]

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _cursor(self) -> Any:
        return self._connection.cursor()


class Postgres(Server):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._driver = driver(address, "psycopg", "postgres")

    def _connect(self) -> Any:
        address = self.address
        login = {"user": address.user, "password": address.password}
        options = {"connect_timeout": CONNECT_TIMEOUT, "application_name": "stallwatch"}
        options |= {"keepalives_idle": READ_TIMEOUT, "tcp_user_timeout": READ_TIMEOUT * 1000}
        options |= {key: value for key, value in login.items() if value} | dict(address.rest)
        target = self._driver.conninfo.make_conninfo(
            f"postgresql://{address.server}{address.path}", **options
        )
        connection = self._driver.connect(target, prepare_threshold=None)  # for PgBouncer
        connection.read_only = True
        zone = connection.info.timezone
        self.off_utc = any(zone.utcoffset(datetime(2024, month, 1)) for month in (1, 7))
        return connection

    def _cursor(self) -> Any:
        self._connection.execute(
            f"SET LOCAL statement_timeout = {READ_TIMEOUT * 1000}; "
            "SELECT set_config('jit', 'off', true) "  # compiling a join costs more than it saves
            "WHERE current_setting('jit', true) = 'on'; "
            "SET LOCAL cursor_tuple_fraction = 1"  # plan for all rows, not for the first few
        )
        return self._connection.cursor("stallwatch")

    def is_mistake(self, error: Exception) -> bool:
        refused = re.search("password|authentication|pg_hba|does not exist|invalid", str(error))
        return bool(refused) or isinstance(error, self._driver.ProgrammingError)

    def columns(self, table: str) -> dict[str, str]:
        # By name, since `to_regclass` needs a right to the schema.
        schema, _, name = table.partition(".") if "." in table else ("", "", table)
        query = (
            "SELECT attname, atttypid::regtype::text FROM pg_attribute "
            "JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE relname = %s AND (nspname = %s OR %s = '' AND pg_table_is_visible(c.oid)) "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return dict(self.rows(query, [name, schema, schema]))

    def tables(self, name: str) -> list[str]:
        query = (
            "SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname || '.' END "
            "|| relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE relname = %s AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY 1"
        )
        return [table for (table,) in self.rows(query, [name])]

    def now(self) -> float:
        return float(self.rows("SELECT extract(epoch FROM now())")[0][0])


class MySql(Server):
    quote_mark, text_type = "`", "CHAR"
    _MISTAKES = (1044, 1045, 1049, 1054, 1130, 1142, 1143, 1146, 1698, 3159)  # access, or no such

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._driver = driver(address, "pymysql", "mysql")
        self._ca_file, self._socket = address.take("ca_file"), address.take("unix_socket")
        address.refuse_unknown_options()
        if not address.path.strip("/"):
            raise address.mistake("the URL must end in /DATABASE")

    def _connect(self) -> Any:
        address, converters = self.address, self._driver.converters

        def in_utc(text: str) -> object:
            value = converters.convert_datetime(text)
            return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value

        connection = self._driver.connect(
            host=address.host,
            port=address.port(3306),
            unix_socket=self._socket or None,
            user=address.user or None,
            password=address.password.encode(),
            database=unquote(address.path.strip("/")),
            ssl=ssl.create_default_context(cafile=self._ca_file) if self._ca_file else None,
            connect_timeout=CONNECT_TIMEOUT,
            read_timeout=READ_TIMEOUT,
            write_timeout=READ_TIMEOUT,
            cursorclass=self._driver.cursors.SSCursor,
            conv=converters.conversions | {self._driver.FIELD_TYPE.TIMESTAMP: in_utc},
        )
        with connection.cursor() as cursor:
            cursor.execute("SELECT NOW() <> UTC_TIMESTAMP()")
            self.off_utc = bool(cursor.fetchall()[0][0])
            cursor.execute("SET time_zone = '+00:00'")  # moves TIMESTAMP columns, not DATETIME
            cursor.execute(  # so that a query which we gave up on does not run for ever
                "SET autocommit = 0 /*!50708 , max_execution_time = 300000 */ "
                "/*M! , max_statement_time = 300 */"
            )
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
        return connection

    def is_mistake(self, error: Exception) -> bool:
        refused = bool(error.args) and error.args[0] in self._MISTAKES
        return refused or isinstance(error, FileNotFoundError)

    def columns(self, table: str) -> dict[str, str]:
        return {row[0]: str(row[1]) for row in self.rows(f"SHOW COLUMNS FROM {self.table(table)}")}

    def tables(self, name: str) -> list[str]:
        query = (
            "SELECT table_name FROM information_schema.tables "
            "WHERE table_schema = DATABASE() AND table_name = %s"
        )
        return [table for (table,) in self.rows(query, [name])]

    def now(self) -> float:
        return float(self.rows("SELECT UNIX_TIMESTAMP(NOW(6))")[0][0])

    def moment(self, local: datetime, column_type: str) -> str:
        at = local.astimezone(UTC) if "timestamp" in column_type else local
        return at.replace(tzinfo=None).isoformat(" ")


class Sqlite(Server):
    mark = "?"

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        address.refuse_unknown_options()
        # Tools disagree on whether sqlite:///x is relative, so whichever exists is meant.
        path = unquote(address.server + address.path)
        self._paths = [Path(path.removeprefix("/")), Path(path)]

    def _connect(self) -> Any:
        path = next((path for path in self._paths if path.is_file()), None)
        if path is None:
            raise self.address.mistake("there is no such file")
        return sqlite3.connect(
            f"{path.resolve().as_uri()}?mode=ro", CONNECT_TIMEOUT, uri=True, check_same_thread=False
        )

    def is_mistake(self, error: Exception) -> bool:
        return isinstance(error, sqlite3.Error) and "locked" not in str(error)

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.rows("SELECT name, type FROM pragma_table_xinfo(?)", [table]))

    def tables(self, name: str) -> list[str]:
        return [name] if self.columns(name) else []

    def now(self) -> float:
        return time.time()


def server_at(address: Address) -> Server:
    scheme = address.scheme.partition("+")[0]
    if scheme.startswith("postgres"):
        return Postgres(address)
    return Sqlite(address) if scheme.startswith("sqlite") else MySql(address)
