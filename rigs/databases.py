"""Redis, PostgreSQL and MariaDB from the system's packages, each on throw-away data."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rigs.process import HOST, Process, free_port, listening, program, run, scratch

# The SQL servers' one account owns one database. All three bear this name.
ACCOUNT = "stallwatch"


@dataclass
class Database:
    url: str
    process: Process


def _unprivileged(account: str) -> str | None:
    """The SQL servers refuse to run as root."""
    return account if os.geteuid() == 0 else None


@contextmanager
def redis() -> Iterator[Database]:
    server, port = program("redis-server", "redis-server"), free_port()
    command = [server, "--bind", HOST, "--port", str(port), "--save", ""]
    with (
        scratch("redis") as folder,
        Process(command, folder / "redis.log", lambda: listening(port)) as process,
    ):
        yield Database(f"redis://{HOST}:{port}/0", process)


@contextmanager
def sentinel(service: str, primary_port: int, password: str) -> Iterator[int]:
    """Yields its port."""
    server, port = program("redis-server", "redis-server"), free_port()
    with scratch("sentinel") as folder:
        (folder / "sentinel.conf").write_text(
            f"bind {HOST}\nport {port}\nrequirepass {password}\n"
            f"sentinel monitor {service} {HOST} {primary_port} 1\n"
        )
        command = [server, folder / "sentinel.conf", "--sentinel"]
        with Process(command, folder / "sentinel.log", lambda: listening(port)):
            yield port


@contextmanager
def postgres() -> Iterator[Database]:
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    tools = Path(program("initdb", "postgresql", *versions)).parent
    port, user = str(free_port()), _unprivileged("postgres")
    client = ("-h", HOST, "-p", port, "-U", ACCOUNT)

    def ready() -> bool:
        try:
            return bool(run(tools / "pg_isready", *client))
        except RuntimeError:
            return False

    with scratch("postgres", user) as folder:
        data = folder / "data"
        run(tools / "initdb", data, "-U", ACCOUNT, "-A", "trust", "-E", "UTF8", "-N", user=user)
        command = [tools / "postgres", "-D", data, "-h", HOST, "-p", port, "-k", folder, "-F"]
        with Process(command, folder / "postgres.log", ready, user=user) as process:
            try:
                run(tools / "createdb", *client, ACCOUNT)
                yield Database(f"postgresql://{ACCOUNT}@{HOST}:{port}/{ACCOUNT}", process)
            finally:
                process.stop(signal.SIGQUIT)  # a kill would orphan its children


@contextmanager
def mariadb() -> Iterator[Database]:
    server = program("mariadbd", "mariadb-server")
    install = program("mariadb-install-db", "mariadb-server")
    port, user = free_port(), _unprivileged("mysql")
    with scratch("mariadb", user) as folder:
        options = [
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
            "--innodb-log-file-size=16M",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        run(install, *options, "--skip-test-db", user=user)
        (folder / "init.sql").write_text(
            f"CREATE DATABASE IF NOT EXISTS {ACCOUNT};\n"
            f"GRANT ALL ON *.* TO {ACCOUNT}@'%' IDENTIFIED BY '{ACCOUNT}' WITH GRANT OPTION;\n"
        )
        options += [f"--bind-address={HOST}", f"--port={port}", f"--socket={folder}/socket"]
        command = [server, *options, f"--init-file={folder}/init.sql"]
        with Process(
            command, folder / "mariadb.log", lambda: listening(port), user=user
        ) as process:
            yield Database(f"mysql://{ACCOUNT}:{ACCOUNT}@{HOST}:{port}/{ACCOUNT}", process)
