"""An SQS gauge that was collected as Sum, over periods of any length."""

import json

import pytest

from tests.formats.reading import NOW, Read, iso
from tests.scenarios.harness import incidents, pages

METRICS = {
    "age": "ApproximateAgeOfOldestMessage",
    "waiting": "ApproximateNumberOfMessagesVisible",
    "deleted": "NumberOfMessagesDeleted",
}


def sums(period, stop):
    """Messages wait 100 s until the consumers stop. Five minutes of that would sum to a page."""
    for first in range(0, 120, period):
        minutes = range(first, first + period)
        behind = [max(0, minute - stop) for minute in minutes]
        yield (
            first,
            {
                "age": sum(100 + 60 * n for n in behind) + first % 7,
                "waiting": sum(1000 + 600 * n for n in behind) + first % 11,
                "deleted": sum(600 for n in behind if not n) + first % 13 * (first < stop),
            },
        )


def from_the_cli(period, stop):
    for key, name in METRICS.items():
        points = [{"Timestamp": iso(NOW + 60 * at), "Sum": v[key]} for at, v in sums(period, stop)]
        yield json.dumps({"Label": name, "Datapoints": points})


def from_the_console(period, stop):
    yield "Time," + ",".join(f"orders {name} Sum" for name in METRICS.values())
    for at, values in sums(period, stop):
        yield ",".join([iso(NOW + 60 * at), *map(str, values.values())])


def from_an_exporter(period, stop):
    for first, values in sums(period, stop):
        for minute in range(first, first + period):
            for key, name in METRICS.items():
                yield f'aws_sqs_{name}_sum{{queue_name="orders"}} {values[key]} {NOW + 60 * minute}'


@pytest.mark.parametrize("period", [1, 5])
@pytest.mark.parametrize("writer", [from_the_cli, from_the_console, from_an_exporter])
def test_the_period_is_divided_out(writer, period):
    (page,) = pages(incidents(Read("\n".join(writer(period, stop=60))).records))
    behind = (page.at.timestamp() - NOW) / 60 - 60
    assert 0 < behind <= 15
    assert page.facts["waiting"] == pytest.approx(1000 + 600 * behind, abs=600 * period)


def test_a_sum_gives_way_to_the_maximum():
    line = 'aws_sqs_approximate_number_of_messages_visible_{}{{queue_name="q"}} {}\n'.format
    assert [s.value for s in Read(line("maximum", 3) + line("sum", 12)).samples] == [3]
