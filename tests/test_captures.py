"""Faults on a real RabbitMQ and Celery, whose right answers ../shared/cases/README.md gives."""

import gzip
from pathlib import Path

import pytest

from lab.judge import pages
from tests.support.product import messages, stallwatch

CAPTURES = Path(__file__).parents[2] / "shared" / "cases" / "captures"
pytestmark = pytest.mark.skipif(not CAPTURES.is_dir(), reason="there is no ../shared/cases")


def replay(name):
    return messages(stallwatch("replay", CAPTURES / name, "--json").stdout)


def test_five_faults_give_five_pages_and_a_deploy_none():
    told = replay("celery-on-rabbitmq.jsonl.gz")
    *first, last = pages(told)
    # The broker closes the frozen worker's connection for want of heartbeats.
    assert {(page["subject"]["name"], page["cause"], page["severity"]) for page in first} == {
        ("emails", "consumers_stopped", "critical"),
        ("reports", "processing_failures", "critical"),
        ("billing", "consumers_stopped", "critical"),
        ("exports", "workers_stuck", "critical"),
    }
    resolved = [message["id"] for message in told if message["status"] == "resolved"]
    assert sorted(resolved) == sorted(page["id"] for page in first)

    assert last["cause"] == "consumers_stopped"
    assert "2026-12-31T19:42:00Z" < last["at"] <= "2026-12-31T19:45:00Z"
    together = {message["subject"]["name"] for message in told if message["at"] == last["at"]}
    assert together == {"billing", "emails", "exports", "reports", "search"}


def test_the_sum_of_all_queues_asks_for_per_object_metrics():
    paged = pages(replay("rabbitmq-aggregated.jsonl.gz"))
    assert len(paged) == 2
    assert all("per-object" in page["advice"]["do"][-1] for page in paged)
    assert not any("workers_needed" in page["facts"] for page in paged)


def test_the_scrape_of_a_node_without_an_alarm_gauge_pages_once_it_has_lasted(tmp_path):
    lines = gzip.decompress((CAPTURES / "rabbitmq-memory-alarm.prom.gz").read_bytes()).decode()
    points = [line for line in lines.splitlines() if line.startswith("rabbitmq_")]
    scrapes = (f"{point} {1798745072 + at}000\n" for at in range(0, 120, 15) for point in points)
    (tmp_path / "alarm.prom").write_text("".join(scrapes))
    (page,) = pages(messages(stallwatch("replay", tmp_path / "alarm.prom", "--json").stdout))
    assert page["cause"] == "publishers_blocked"
