"""What the detectors say of a step, and what the running service remembers of it."""

from itertools import pairwise
from math import inf

import pytest
from msgspec.structs import replace

from stallwatch.schemas.packed import Packed
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Subject
from stallwatch.testing import EPOCH, MINUTE, incidents, job_events, simulate, sqs
from stallwatch.web import moments, status
from stallwatch.web.episodes import Judgement
from stallwatch.web.status import RemoteStatus, Status
from stallwatch.web.summary import SubjectSummary
from tests.scenarios import clusters
from tests.scenarios.world import DAY, HOUR
from tests.web.pages import USUAL, healthy, stopped, watched

CALM = (30 * MINUTE, USUAL)
MAIL = Subject("sqs", "acct/eu", "mail")


def test_a_deploy_has_the_rule_that_held_it_back_and_a_calm_queue_has_none():
    status = watched(sqs(simulate(CALM, (2 * MINUTE, USUAL.but(workers=0)), CALM), interval=15))
    during, after = status.explain(MAIL, EPOCH + 31.8 * MINUTE), status.explain(MAIL, inf)
    nearest = during.near_misses[0]
    assert (nearest.test, nearest.limit) == ("Time with nothing finishing", 150)
    assert 60 <= nearest.value < 120
    assert during.nearest[0].endswith("A deploy or a rebalance may take that long.")
    assert during.readings["succeeded"] == 0 < during.readings["usual_throughput"]
    assert (during.symptoms, during.incident, after.near_misses) == ([], None, [])
    assert after.nearest[0].startswith("No test had anything to hold back.")


def test_a_blip_of_failures_is_held_back_by_its_length():
    run = simulate(CALM, (1.5 * MINUTE, USUAL.but(failing=0.9)), CALM)
    told = watched(job_events(run)).explain(
        Subject("jobs", "prod", "default"), EPOCH + 31.5 * MINUTE
    )
    assert told.nearest[0].endswith("A blip passes by itself.")


def test_a_broker_that_restarts_is_held_back_as_a_restart():
    cluster = clusters.Cluster(interval=30, seconds=HOUR).restart(1, 20 * MINUTE, away=200)
    told = watched(cluster.samples()).explain(
        Subject("kafka", "prod", "prod"), clusters.START + 23 * MINUTE
    )
    assert "A restart may take that long." in [each.rule for each in told.near_misses]


def test_a_fault_has_its_symptom_and_its_incident_as_of_that_time():
    status = watched(stopped())
    during, after = status.explain(MAIL, EPOCH + 40 * MINUTE), status.explain(MAIL, inf)
    assert "finished in 10 min (usually" in during.symptoms[0]
    assert (during.incident.cause, after.incident) == ("consumers_stopped", None)
    assert status.explain(MAIL, 0) is None


def test_being_watched_changes_no_incident():
    assert incidents(stopped(), tap=Status(now=lambda: EPOCH).tap) == incidents(stopped())


def test_every_step_of_another_process_is_remembered():
    remote, first = RemoteStatus(lambda: EPOCH), Status()
    incidents(stopped(), tap=remote.tap)
    first.merge(remote.notes(EPOCH))
    assert first.series(MAIL) == watched(stopped()).series(MAIL) != {}


def test_lost_samples_are_a_gap_in_the_series():
    records = [r for r in healthy("mail") if not 20 < (r.ts - EPOCH) / MINUTE < 24]
    waiting = watched(records).series(MAIL)["waiting"]
    assert [at - EPOCH for at, value in waiting if value is None] == [22 * MINUTE]


@pytest.mark.parametrize(("subjects", "most"), [(1, 800), (2_000, 50)])
def test_memory_is_bounded_and_keeps_the_latest_steps_and_an_old_symptom(subjects, most):
    kept, calm = (
        moments.Moments(),
        SubjectSummary(MAIL, Policy(), 0, latest=Packed.of({"waiting": 1})),
    )
    for at in range(0, 3 * DAY, MINUTE):
        findings = (("a", "b"),) if at == DAY + MINUTE else ()
        kept.add(replace(calm, at=at, judgement=Judgement(findings)), subjects)
    times = [at for at, _ in kept.series()["waiting"]]
    assert most / 4 < len(times) <= most
    assert times == sorted(times)
    assert times[-2:] == [3 * DAY - 2 * MINUTE, 3 * DAY - MINUTE]
    assert [each.start for each in kept.episodes().found] == [DAY + MINUTE]


@pytest.mark.parametrize(("room", "spacing"), [(800, 10 * MINUTE), (48, 30 * MINUTE)])
def test_catching_up_keeps_no_more_steps_a_day_than_there_is_room_for(room, spacing, monkeypatch):
    monkeypatch.setattr(moments, "MOST_MOMENTS", room)
    seen = Status(now=lambda: EPOCH + DAY / 2)
    incidents(healthy("mail"), tap=seen.tap)
    times = [at for at, _ in seen.series(MAIL)["waiting"]]
    assert {later - earlier for earlier, later in pairwise(times)} == {spacing}


def test_a_large_fleet_keeps_each_step_of_a_fault_from_its_onset_to_its_recovery(monkeypatch):
    def tap(state, policy):
        clock[0] = state.at
        whole.tap(state, policy)
        with monkeypatch.context() as crowded:
            crowded.setattr(status, "CALM_UPDATES_A_SECOND", 1 / DAY)
            large.tap(state, policy)

    clock = [0]
    whole, large = Status(now=lambda: clock[0]), Status(now=lambda: clock[0])
    opened, *_, resolved = incidents(stopped(), tap=tap)
    everything, kept = whole.series(MAIL)["waiting"], large.series(MAIL)["waiting"]
    first, last = opened.at.timestamp() - MINUTE, resolved.at.timestamp() - 2 * MINUTE
    assert {step for step in everything if first <= step[0] <= last} <= set(kept)
    assert len(kept) < len(everything) / 2
    (gap,) = [at for at, waiting in kept if waiting is None]
    assert gap < first


def test_subjects_in_trouble_share_room_of_their_own(monkeypatch):
    monkeypatch.setattr(moments, "MOST_MOMENTS", 40)
    calm = [record for n in range(19) for record in healthy(f"calm-{n}")]
    end = incidents(stopped())[0].at.timestamp() + 10 * MINUTE
    seen = watched([record for record in stopped() + calm if record.ts <= end])
    assert len(seen.series(MAIL)["waiting"]) > 10
    assert len(seen.series(replace(MAIL, name="calm-0"))["waiting"]) == 2
