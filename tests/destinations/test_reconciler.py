"""No incident stays open for ever, and nobody is paged twice for one that was open."""

import shutil
import time
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from stallwatch.destinations.journal import Journal
from stallwatch.destinations.reconciler import Reconciler, View
from stallwatch.destinations.wire import from_json
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from tests.support.product import HURRIED, busy_queue, messages
from tests.support.topics import Topic


@pytest.fixture
def said(morning_messages):
    def make(id, seq, status, at, name="mail", **facts):
        when, subject = datetime.fromtimestamp(at, UTC), Subject("jobs", "test", name)
        own = {"at": when, "started_at": when, "subject": subject, "facts": facts}
        return replace(model, id=id, seq=seq, status=status, **own)

    model = from_json(morning_messages.splitlines()[0])
    return make


def view(*held, minute=0, sees_all=True):
    return View(
        {each.id: each.subject for each in held}, minute * MINUTE, True, sees_all, Settings()
    )


def publish(path, *offered):
    """As a new process would."""
    return Reconciler(Journal(path)).take(list(offered), view())


def outline(news):
    return [(each.id, each.seq, each.status) for each in news]


def test_an_incident_that_a_rerun_opens_under_another_id_keeps_the_published_one(tmp_path, said):
    path = tmp_path / "journal"
    publish(path, said("x", 0, "opened", 100))
    rerun = [said("y", 0, "opened", 105), said("z", 0, "opened", 105, "other", caused_by="y")]
    continued, follower = publish(path, *rerun)
    assert outline([continued, follower]) == [("x", 1, "updated"), ("z", 0, "opened")]
    assert (continued.started_at.timestamp(), follower.facts["caused_by"]) == (100, "x")
    assert publish(path, *rerun) == []
    assert Reconciler(Journal(path)).lost(view(*rerun).held) == []
    assert outline(publish(path, said("y", 1, "resolved", 900))) == [("x", 2, "resolved")]


def test_the_next_incident_of_a_subject_has_its_own_id(tmp_path, said):
    publish(tmp_path / "journal", said("x", 0, "opened", 100))
    later = [said("x", 1, "resolved", 200), said("y", 0, "opened", 300)]
    assert publish(tmp_path / "journal", *later) == later


OPENED, UPDATED, RESOLVED = (0, "opened", 10), (1, "updated", 20), (2, "resolved", 30)


@pytest.mark.parametrize(
    ("before_crash", "after_crash", "news"),
    [
        ([OPENED, UPDATED], [OPENED, UPDATED, RESOLVED], [(2, "resolved")]),
        ([OPENED], [(0, "opened", 15), UPDATED], [(1, "updated"), (2, "updated")]),
        ([OPENED, UPDATED], [OPENED, (1, "resolved", 20)], [(2, "resolved")]),
        ([OPENED, UPDATED, RESOLVED], [OPENED, (1, "updated", 25), (2, "resolved", 35)], []),
    ],
)
def test_what_was_published_stands(tmp_path, said, before_crash, after_crash, news):
    publish(tmp_path / "journal", *(said("x", *each) for each in before_crash))
    published = publish(tmp_path / "journal", *(said("x", *each) for each in after_crash))
    assert [(each.seq, each.status) for each in published] == news


def test_an_incident_that_ends_in_the_tick_of_the_next_is_kept_apart_from_it(tmp_path, said):
    publish(tmp_path / "journal", said("y", 0, "opened", 100))
    tick = [said("x", 0, "opened", 200), said("y", 1, "resolved", 200)]
    assert publish(tmp_path / "journal", *tick) == tick[::-1]
    assert publish(tmp_path / "journal", *tick) == []


def test_one_that_goes_on_after_its_published_resolve_opens_anew(tmp_path, said):
    publish(tmp_path / "journal", said("x", 0, "opened", 100), said("x", 1, "resolved", 200))
    ((new_id, *rest),) = outline(publish(tmp_path / "journal", said("x", 1, "updated", 300)))
    assert new_id != "x" and rest == [0, "opened"]


def test_one_that_is_not_found_again_ends_after_a_fair_time_in_full_view(said):
    def endings(minute, sees_all=True):
        return reconciler.take([], view(kept, minute=minute, sees_all=sees_all))

    journal, kept = Journal(None), said("kept", 0, "opened", 0, "other")
    journal.append([said("x", 0, "opened", 0), kept])
    reconciler = Reconciler(journal)
    assert endings(60) == endings(74) == endings(75, False) == endings(76) == endings(90) == []
    (ending,) = endings(91)
    assert outline([ending]) == [("x", 1, "resolved")]
    assert ending.facts == {"resolution": "unconfirmed"}
    assert "has not found the fault again in 15 min" in ending.summary


def test_with_the_state_lost_each_incident_on_the_topic_is_continued_or_resolved(
    kafka, tmp_path, service
):
    def block(*names):
        now = time.time()
        for name in names:
            running.feed(busy_queue(now - 200, now, blocked_at=now - 20, name=name))

    def statuses(name):
        own = [m for m in messages(alerts.lines()) if m["subject"]["name"] == name]
        assert len({m["id"] for m in own}) == 1
        assert [m["seq"] for m in own] == list(range(len(own)))
        return [m["status"] for m in own]

    (tmp_path / "stallwatch.toml").write_text(HURRIED.replace("pause = 4", "pause = 2"))
    alerts, elsewhere = Topic(kafka), Topic(kafka)
    now = time.time()
    elsewhere.put(busy_queue(now - 200, now, blocked_at=now - 20, name="tcontinueds"))
    neighbour = service(elsewhere.url, "--to", alerts.url).start()
    neighbour.publishes("workers_stuck", "opened")
    neighbour.stop()
    shutil.rmtree(tmp_path / "state")

    running = service("-", "--to", alerts.url).start()
    running.says("Up to date")
    block("mail", "mended")
    running.wait_for(lambda: running.metric("open_incidents") == 2, "both pages")
    running.stop()
    running.kill()
    shutil.rmtree(tmp_path / "state")

    running.start().says("Up to date")
    block("mail")
    running.publishes("workers_stuck", "resolved")
    running.stop()
    assert statuses("mail")[0] == "opened"
    assert set(statuses("mail")[1:]) == {"updated"}
    assert statuses("mended")[-1] == "resolved"
    assert "resolved" not in statuses("tcontinueds")
