"""Settings for single subjects."""

from datetime import time

import pytest

from stallwatch.incidents.mute import is_muted
from stallwatch.schemas.policy import Mute, Policy
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Override, Settings
from stallwatch.shards.policies import policy_for
from tests.scenarios.harness import configured, incidents, pages, the_page
from tests.scenarios.world import DAY, EPOCH, HOUR, MINUTE, Load, outage, sqs

USUAL = Load(rate=0.3, workers=4, service=6)
STOP = sqs(outage(USUAL, USUAL.but(workers=0)))  # from 00:30 to 00:55 UTC on a Monday


def test_labels_runbook_and_severity():
    settings = configured(
        "ma*", labels={"team": "post"}, runbook="https://wiki.example/mail", severity="warning"
    )
    page = the_page(incidents(STOP, settings), "consumers_stopped")
    assert (page.labels, page.runbook) == ({"team": "post"}, "https://wiki.example/mail")
    assert page.severity == "warning"


def test_an_ignored_subject_has_no_incidents_and_one_at_info_pages_nobody():
    assert not incidents(STOP, configured("mail", ignore=True))
    assert pages(incidents(STOP, configured("other", ignore=True)))
    noted = incidents(STOP, configured(severity="info"))
    assert [(m.status, m.severity) for m in noted] == [("opened", "info"), ("resolved", "info")]


def test_a_relaxed_objective_tolerates_a_longer_stop():
    page = the_page(incidents(STOP, configured(objective=4 * HOUR)), "consumers_stopped")
    assert page.at.timestamp() - page.started_at.timestamp() >= 15 * MINUTE
    assert page.severity == "warning"


def test_a_fault_that_outlasts_its_mute_window_pages_at_the_end_of_it():
    window = Mute(time(19), time(19, 45), ("sun",), "America/New_York")
    messages = incidents(STOP, configured(mute=(window,)))
    assert messages[0].severity == "info"
    assert the_page(messages, "consumers_stopped").at.timestamp() == EPOCH + 45 * MINUTE


@pytest.mark.parametrize(
    ("hours", "muted"), [(-3, False), (-1, True), (1, True), (2, False), (23, False), (25, False)]
)
def test_a_window_that_crosses_midnight_belongs_to_the_day_it_starts(hours, muted):
    assert is_muted((Mute(time(22), time(2), ("sun",)),), EPOCH + hours * HOUR) == muted


def test_a_window_follows_summer_time():
    window = (Mute(time(3), time(4), timezone="Europe/Berlin"),)
    assert is_muted(window, EPOCH + 2.5 * HOUR)
    assert is_muted(window, EPOCH + 180 * DAY + 1.5 * HOUR)


def test_the_name_beats_the_defaults_and_later_overrides_beat_earlier_ones():
    overrides = (
        Override(system="sqs", values={"labels": {"a": "1"}, "pause": 60}),
        Override(name="in_*", values={"labels": {"b": "2"}, "pause": 90}),
        Override(cluster="staging", values={"ignore": True}),
    )
    settings = Settings(defaults=Policy(objective=600), subjects=overrides)
    policy = policy_for(Subject("sqs", "prod", "in_2_minutes"), settings)
    assert policy == Policy(objective=120, stated_pause=90, labels={"a": "1", "b": "2"})
