"""What other programs rely on: the reader and the published schemas."""

import gzip
import json

import pytest

from stallwatch.cli.schema import json_schema
from stallwatch.destinations.wire import as_json
from stallwatch.reader import Sieve, read
from tests.destinations.incidents import message, resolved, saved


def test_schema_1_keeps_its_promises():
    """A change that fails this needs a new schema number: see docs/delivery.md."""
    schema = json.loads(json_schema("incident"))
    fields = "schema id seq status at started_at severity cause subject summary findings facts"
    assert set(schema["required"]) == {*fields.split(), "advice", "labels"}
    assert set(schema["properties"]["status"]["enum"]) == {"opened", "updated", "resolved"}
    assert set(schema["properties"]["severity"]["enum"]) == {"info", "warning", "critical"}
    assert "additionalProperties" not in schema


def test_a_later_releases_cause_and_fields_are_read_but_another_schema_is_not():
    rejects, later = [], json.loads(as_json(message("a"))) | {"cause": "gremlins", "new": 1}
    sieve = Sieve(lambda *reject: rejects.append(reject))
    assert sieve.take(json.dumps(later | {"schema": 2}).encode(), "here") is None
    assert json.loads(as_json(sieve.take(json.dumps(later).encode())))["cause"] == "gremlins"
    assert [place for place, _ in rejects] == ["here"]


@pytest.mark.parametrize(
    "resaved",
    [
        bytes,
        gzip.compress,
        bytes.strip,
        lambda data: data.decode().replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda data: data.decode().encode("utf-16"),
    ],
)
def test_the_reader_drops_repeats_and_stale_messages(tmp_path, resaved):
    stream = [message("a"), message("a"), resolved("a", 2), message("a", 1), message("é")]
    path = saved(tmp_path / "alerts", stream)
    path.write_bytes(resaved(path.read_bytes()))
    assert list(read(path)) == [message("a"), resolved("a", 2), message("é")]
