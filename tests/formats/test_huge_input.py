"""Input that is within the limit on bytes, but would be vast once it is parsed."""

import gzip

import pytest

from stallwatch.formats import context, limits
from stallwatch.formats.framing import files
from stallwatch.schemas.errors import UserError
from tests.formats.reading import NOW, Read

MANY = 400_000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (limits, files):
        monkeypatch.setattr(module, "MAX_ELEMENTS", MANY // 2)
    monkeypatch.setattr(context, "MAX_BAD_AT_START", 1000)


@pytest.mark.parametrize(
    ("start", "element", "end"),
    [
        ("[", "{},", "{}]"),
        ("[", "0,", "0]\n"),
        ("[\n", " {},\n", "{}]"),
        ('{"resourceMetrics":[', "[],", "[]]}"),
        ("a{", 'b="c",', "} 1"),
        ("ts;", "1;", "1\n"),
        ("", "a,b\n", ""),
    ],
)
def test_too_many_elements_are_refused_unparsed(start, element, end):
    data = (start + element * MANY + end).encode()
    for saved in (data, gzip.compress(data), data.decode().encode("utf-16")):
        with pytest.raises(UserError, match="values or rows"):
            Read(saved)
    if "," in element:
        (reason,) = Read(data, as_message=True).reasons
        assert "values or rows" in reason


@pytest.mark.parametrize(
    "data", ["[" + "{}," * 50_000 + "{}]", "{}\n" * 2000, "{}" * 2000], ids=len
)
def test_input_that_is_all_bad_is_given_up(data):
    with pytest.raises(UserError, match="none of its first 1,000 records"):
        Read(data)


def test_a_point_of_a_query_result_counts_once():
    points = ",".join(f'[{NOW + n:.0f},"1"]' for n in range(MANY // 4))
    series = f'{{"metric":{{"__name__":"sidekiq_queue_latency"}},"values":[{points}]}}'
    assert len(Read(series).known) == MANY // 4


def test_a_row_has_only_so_many_columns():
    with pytest.raises(UserError, match="columns"):
        Read("ts" + ",a" * 150_000)
