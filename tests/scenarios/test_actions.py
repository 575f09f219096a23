"""What acknowledging, muting, teaching and marking do to the messages."""

from functools import cache

import pytest
from msgspec.structs import replace

from stallwatch.incidents.correlator import Correlator
from stallwatch.schemas.records import Action, Peak
from stallwatch.schemas.settings import Settings
from stallwatch.testing import (
    EPOCH,
    HOUR,
    MINUTE,
    Load,
    Subject,
    incidents,
    job_events,
    pages,
    simulate,
    sqs,
)

USUAL = Load(rate=0.5, workers=2, service=2)
STOPPED, RECOVERY = USUAL.but(workers=0), (HOUR, USUAL.but(workers=20))
FIRST, SECOND = EPOCH + HOUR, EPOCH + 2.5 * HOUR
ALL = Subject("*", "*", "*")


def pause(minutes):
    return (minutes * MINUTE, STOPPED), RECOVERY


def batch(jobs):
    return ((1.5 * HOUR, USUAL.but(extra=jobs)),)


@cache
def day(*phases, collector=sqs):
    return list(collector(simulate((HOUR, USUAL), *phases)))


def act(kind, at, target=ALL, **fields):
    return Action(at, f"{kind}-{at}", kind, target, "kim", **{"start": at} | fields)


def taught(phases, monkeypatch, collector=sqs):
    """The action for the day's only incident, once that has resolved."""
    made, start = [], Correlator.__init__
    monkeypatch.setattr(Correlator, "__init__", lambda *a: made.append(a[0]) or start(*a))
    (page,) = pages(incidents(day(*phases, collector=collector)))
    (ended,) = made[0].current()
    return act("normal", SECOND - MINUTE, page.subject, peaks=ended.peaks, resolved=True)


def second_pages(phases, *actions, collector=sqs):
    messages = incidents([*day(*phases, collector=collector), *actions], restart_every=97)
    return [page for page in pages(messages) if page.at.timestamp() > SECOND]


@pytest.mark.parametrize(
    ("episode", "like", "worse"),
    [(pause(30), pause(36), pause(70)), (batch(900), batch(1000), batch(2400))],
)
def test_the_like_of_a_normal_episode_does_not_page(episode, like, worse, monkeypatch):
    lesson = taught(episode, monkeypatch)
    assert second_pages(episode + like)
    assert not second_pages(episode + like, lesson)
    assert second_pages(episode + worse, lesson)


def test_failures_that_outlast_the_detectors_window_page(monkeypatch):
    def failing(minutes):
        return (minutes * MINUTE, USUAL.but(broken="Invoice")), RECOVERY

    lesson = taught(failing(30), monkeypatch, job_events)
    assert second_pages(failing(30) + failing(60), lesson, collector=job_events)


def test_a_stop_pages_as_early_after_a_backlog_was_taught(monkeypatch):
    phases = batch(900) + pause(20)
    (page,) = second_pages(phases)
    assert second_pages(phases, taught(batch(900), monkeypatch)) == [page]


@pytest.mark.parametrize(("minutes", "is_taught"), [(30, True), (80, False)])
def test_an_open_episode_is_taught_to_its_end_unless_it_drags_on(minutes, is_taught):
    phases = pause(minutes) * 2
    first, _ = pages(incidents(day(*phases)))
    peak = Peak(first.subject, first.cause, 8 * MINUTE, 0, symptoms=("zero_throughput",))
    lesson = act("normal", FIRST + 17 * MINUTE, first.subject, peaks=(peak,))
    assert len(pages(incidents([*day(*phases), lesson]))) == (1 if is_taught else 2)


def test_undoing_leaves_no_trace(monkeypatch):
    lesson, records = taught(pause(30), monkeypatch), day(*pause(30), *pause(36))
    undo = act("undo", lesson.ts + 1, undoes=lesson.id)
    assert incidents([*records, lesson, undo]) == incidents(records)


def test_an_acknowledgement_holds_until_it_gets_worse():
    records = day(*pause(30))
    (page,) = pages(incidents(records))
    ack = act("ack", page.at.timestamp() + 5, page.subject)
    told = [m for m in incidents([*records, ack], restart_every=7) if m.at > page.at]
    assert told[0].at.timestamp() == ack.ts
    assert (told[0].facts["acknowledged_by"], told[0].severity) == ("kim", page.severity)
    assert told[1].facts["waiting"] > 2 * told[0].facts["waiting"]
    assert not any("acknowledged_by" in each.facts for each in told[1:])


def test_a_mute_is_in_the_messages_and_its_end_is_news():
    mute = act("mute", FIRST - 60, replace(ALL, name="ma*"), end=FIRST + 601)
    other = act("mute", FIRST, replace(ALL, name="other"), end=FIRST + HOUR)
    messages = incidents([*day(*pause(30)), mute, other], restart_every=7)
    assert messages[0].facts["muted_by"] == "kim"
    assert next(m for m in messages if "muted_by" not in m.facts).at.timestamp() == mute.end


@pytest.mark.parametrize(
    ("before", "name", "is_named"),
    [(120, "*", True), (1800, "*", False), (-900, "*", False), (120, "other", False)],
)
def test_an_incident_names_the_deploy_just_before_it(before, name, is_named):
    marker = act("marker", FIRST - before, replace(ALL, name=name), service="api", version="v2")
    messages = incidents([*day(*pause(30)), marker], Settings(public_url="https://watch.test/"))
    assert any("deploy_version" in each.facts for each in messages) == is_named
    assert ("after the deploy of api v2." in messages[0].summary) == is_named
    assert messages[0].url == f"https://watch.test/#incident/{messages[0].id}"


def test_nothing_is_learned_from_maintenance():
    def learned(*actions):
        states = []
        phases = (*pause(2)[:1], (HOUR, USUAL.but(rate=2, workers=8)), (5 * MINUTE, USUAL))
        incidents([*day(*phases), *actions], tap=lambda state, _: states.append(state))
        queue = states[-1].history
        return queue.pauses.interruptions.count, queue.baseline.throughput.mean

    window = act("maintenance", FIRST - 60, end=FIRST + HOUR + 3 * MINUTE)
    for pauses, throughput in (learned(), learned(replace(window, kind="mute"))):
        assert pauses == 1 and throughput > 1
    assert learned(window) == (0, pytest.approx(USUAL.rate, rel=0.15))
