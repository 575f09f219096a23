"""What following a job table costs with a million finished rows, against one scan of the table.

Run from the repository's root: python -m benchmarks.job_table
"""

import time
from collections.abc import Callable
from contextlib import closing
from statistics import mean, median

from rigs import databases
from rigs.process import scratch
from stallwatch.formats.tally import Tally
from stallwatch.io.urls import Address
from stallwatch.schemas.settings import Settings
from stallwatch.sources.poller import ReadRequest
from stallwatch.sources.sql.source import Sql
from tests.sources.job_tables import USUAL, Table

FINISHED, OPEN, POLLS = 1_000_000, 100, 12


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def filled(url: str) -> Table:
    table = Table(url).create(USUAL.replace("varchar(50), queued", "varchar(200), queued"))
    ages = [7200 + 2600 * n for n in range(1000)]  # over a month
    table.insert(*(table.job(n, a, a, a, queue="mail", args="x" * 200) for n, a in enumerate(ages)))
    table.run("CREATE TABLE JOBS_n (n integer)")
    table.run("INSERT INTO JOBS_n VALUES (?)", [(n,) for n in range(1, FINISHED // 1000)])
    table.run(
        "INSERT INTO JOBS SELECT n * 1000 + id, queue, kind, args, queued_at, started_at, "
        "finished_at FROM JOBS, JOBS_n ORDER BY 1"
    )
    table.insert(*(table.job(FINISHED + 1 + n, 30, queue="mail") for n in range(OPEN)))
    return table


def measure(table: Table, variant: str) -> None:
    """Polls at the default interval, so that sweeps come as often as they do in service."""
    table.run("ANALYZE TABLE JOBS" if table.dialect == "mysql" else "ANALYZE JOBS")
    scan = median(
        timed(lambda: table.run("SELECT count(*) FROM JOBS WHERE args IS NULL")) for _ in range(5)
    )
    address = Address(f"{table.server_url}?table={table.name}")
    with closing(Sql(ReadRequest(address, Settings(), Tally(), None, live=True))) as poller:
        polls = []
        for _ in range(2 + POLLS):
            polls.append(timed(lambda: list(poller.poll())))
            time.sleep(poller.interval)
    usual, overall = median(polls[2:]), mean(polls[2:])
    print(
        f"| {table.dialect} | {variant} | {scan * 1000:.0f} ms | {polls[0] / scan:.2f} "
        f"| {usual / scan:.3f} | {overall / poller.interval:.2%} |",
        flush=True,
    )


def main() -> None:
    print("| Database | Index | One scan | First poll, scans | Median poll, scans | Time busy |")
    print("|---|---|---|---|---|---|")
    with (
        databases.postgres() as postgres,
        databases.mariadb() as maria,
        scratch("sqlite") as folder,
    ):
        for url in (postgres.url, maria.url, f"sqlite://{folder}/app.db"):
            table = filled(url)
            measure(table, "primary key only")
            table.run("CREATE INDEX JOBS_finished ON JOBS (finished_at)")
            measure(table, "`finished_at`")
            table.connection.close()


if __name__ == "__main__":
    main()
