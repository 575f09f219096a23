"""Thousands of queues that fail at once."""

from stallwatch.incidents import correlation
from stallwatch.incidents.correlator import Correlator
from stallwatch.schemas.findings import Finding, Report
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from tests.scenarios.harness import pages
from tests.scenarios.world import EPOCH


def stopped(queues, waiting):
    stall = Finding("zero_throughput", "Nothing has finished.", EPOCH - 200, 0, 50)
    reports = [
        Report(Subject("sqs", "acct/eu", f"q{n}"), EPOCH, [stall], {"waiting": waiting})
        for n in range(queues)
    ]
    ((_, messages),) = Correlator(Settings()).advance([(EPOCH, reports)], EPOCH)
    return pages(messages)


def test_a_storm_is_one_page_and_no_queue_is_compared_with_all_the_others(monkeypatch):
    compared, onset = [], correlation.onset
    monkeypatch.setattr(correlation, "onset", lambda report: compared.append(1) or onset(report))
    (page,) = stopped(1000, waiting=50)
    assert page.facts["affected_count"] == 999
    assert len(compared) < 20 * 1000


def test_an_average_depth_reads_as_whole_messages():
    assert all(stopped(1, depth)[0].summary.endswith(" 1 message waits.") for depth in (0.4, 1.2))
