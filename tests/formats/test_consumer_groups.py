"""The files are what Kafka 4.1.2's own tool printed: with --verbose, --members and --state too."""

from pathlib import Path

import pytest

from stallwatch.schemas.errors import UserError
from tests.formats.reading import Read

PLAIN, VERBOSE = (
    (Path(__file__).parent / "files" / f"consumer_groups{kind}.txt").read_text()
    for kind in ("", "_verbose")
)


def values(read, group, signal):
    return [value for name, each, _, value in read.points if (name, each) == (group, signal)]


def test_offsets_lag_and_members():
    read = Read(PLAIN)
    assert values(read, "live", "waiting") == [0, 10]
    assert values(read, "live", "committed_offset") == [5, 15]
    assert values(read, "live", "end_offset") == [0, 0, 15, 15]
    assert (values(read, "live", "workers"), values(read, "gone away", "workers")) == ([1], [0])
    assert Read(VERBOSE).points == Read(PLAIN.replace("\n", "\r\n")).points == read.points


@pytest.mark.parametrize(
    "date",
    [
        "2026-03-15T10:0{}:00+00:00",
        "Sun Mar 15 10:0{}:00 UTC 2026",
        "Sun Mar 15 10:0{}:00 AM UTC 2026",
        "Sun 15 Mar 2026 10:0{}:00 AM UTC",
        "Sun 15 Mar 11:0{}:00 CET 2026",
        "=== 2026-03-15 11:0{}:00 ===",
        "# checked at 2026-03-15 11:0{}",
    ],
)
def test_each_run_has_the_time_of_the_date_above_it(date):
    saved = "".join(f"{date.format(minute)}\n{PLAIN}Error: timed out\n" for minute in range(3))
    read = Read(saved, timezone="Europe/Berlin")
    assert sorted({at for _, _, at, _ in read.points}) == [0, 60, 120]
    assert len(read.points) == 3 * len(Read(PLAIN).points)


def test_runs_without_dates_are_refused():
    with pytest.raises(UserError, match=r"orders.txt:\d+: .*`date`"):
        Read(PLAIN + PLAIN)


def test_an_older_release_has_no_column_for_the_group():
    old = "TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n"
    old += "events 0 5 9 4 - - -\n"
    assert values(Read(old), "orders", "waiting") == [4]
    assert values(Read(f"Consumer group 'g' has no active members.\n{old}"), "g", "waiting") == [4]
