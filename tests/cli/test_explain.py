"""`stallwatch explain`, on a recording."""

import json

import pytest

from stallwatch.testing import MINUTE, Load, simulate, sqs
from tests.support.product import stallwatch, write

USUAL = Load(rate=0.5, workers=4, service=3)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    calm, stop = (30 * MINUTE, USUAL), USUAL.but(workers=0)
    run = simulate(calm, (2 * MINUTE, stop), calm, (10 * MINUTE, stop))
    return write(tmp_path_factory.mktemp("explain") / "day.jsonl", sqs(run, "mail", interval=15))


def test_a_past_moment_has_what_was_usual_and_seen_and_the_rule_that_held_it_back(recording):
    told = stallwatch("explain", "mail", recording, "--at", "2026-01-05T00:31:50").stdout.decode()
    assert told.startswith("mail (sqs, acct/eu), as judged at 2026-01-05 00:31:45 UTC\n  Usual ")
    assert "deleted 0 (usual throughput" in told
    assert "Nearest   Time with nothing finishing was " in told
    assert "against a limit of 2.5 min. A deploy or a rebalance may take that long." in told
    assert "Incident  None was open." in told


def test_with_no_time_it_is_of_the_end(recording):
    told = json.loads(stallwatch("explain", "mail", recording, "--json").stdout)
    assert (told["incident"]["cause"], told["readings"]["succeeded"]) == ("consumers_stopped", 0)


def test_a_wrong_name_is_told_the_nearest(recording):
    assert "did you mean 'mail'?" in stallwatch("explain", "mial", recording, expect=1).stderr
