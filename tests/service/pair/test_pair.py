import random
import shutil
from datetime import UTC, datetime

import pytest

from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import Action, Subject
from stallwatch.service.pair import deduplicator, pair, partner
from tests.service.pair.world import World

ONCE = [(0, "opened"), (0, "resolved")]


@pytest.fixture
def world(tmp_path, monkeypatch):
    made = World(tmp_path)
    for module in (deduplicator, pair, partner):
        monkeypatch.setattr(module, "time", made)
    made.a.start()
    made.b.start()
    made.wait(2)
    return made


def both_say(world, name, status, first=None, apart=5, **changes):
    first = first or world.a
    for copy in (first, world.other(first)):
        copy.says(name, status, **changes)
        world.wait(apart)


@pytest.mark.parametrize("first", "ab")
@pytest.mark.parametrize("apart", [1, 19, 20, 21, 50])
def test_a_fault_is_told_once_whoever_sees_it_first(world, first, apart):
    first = getattr(world, first)
    both_say(world, "mail", "opened", first, apart, severity="warning")
    both_say(world, "mail", "updated", first, apart, severity="critical")
    both_say(world, "mail", "resolved", first, apart)
    assert world.outline("mail") == [(0, "opened"), (0, "updated"), (0, "resolved")]
    assert [each["seq"] for each in world.told("mail")] == [0, 1, 2]
    assert len(world.taken["pagerduty"]) == 3


def test_a_fault_that_only_the_standby_sees_is_told_and_stays_open(world):
    world.b.says("mail", "opened")
    world.wait(22)
    assert world.outline("mail") == ONCE[:1]
    world.wait(1000)
    world.b.says("mail", "resolved")
    world.wait(22)
    assert world.outline("mail") == ONCE
    assert world.told("mail")[-1]["facts"] != {"resolution": "unconfirmed"}


@pytest.mark.parametrize(("sees_all", "told"), [(True, ONCE[:1]), (False, ONCE)])
def test_the_standby_resolves_only_what_the_primary_cannot_see(world, sees_all, told):
    both_say(world, "mail", "opened")
    world.a.sees_all = sees_all
    world.b.says("mail", "resolved")
    world.wait(60)
    assert world.outline("mail") == told


def test_a_fault_that_outlasts_the_partners_resolve_opens_again(world):
    both_say(world, "mail", "opened")
    world.a.says("mail", "resolved")
    world.wait(2)
    world.a.kill()
    world.wait(800)
    assert world.outline("mail") == ONCE
    world.wait(200)
    assert world.outline("mail") == [*ONCE, (1, "opened")]


def test_a_new_fault_that_supersedes_the_old_is_told_once(world):
    both_say(world, "mail", "opened")
    world.is_cut = True
    world.wait(12)
    world.b.kill()
    world.a.says("mail", "resolved", facts={"superseded_by": "the dataflow's id"})
    world.a.says("mail", "opened", cause="poison_job")
    world.wait(1)
    world.is_cut = False
    world.b.start()
    world.wait(2)
    world.a.kill()
    world.b.says("mail", "resolved")
    world.b.says("mail", "opened", cause="poison_job")
    world.wait(15)
    assert world.outline("mail") == [*ONCE, (1, "opened")]
    assert world.told("mail")[1]["facts"] == {"superseded_by": world.told("mail")[2]["id"]}


def test_what_died_with_the_primary_before_it_was_shared_pages_nobody_later(world):
    world.a.says("mail", "opened")
    world.a.tick()
    world.a.kill()
    world.b.says("mail", "opened")
    world.wait(15)
    world.a.start()
    world.wait(5)
    assert world.outline("mail") == ONCE[:1]


def test_a_blip_that_only_the_standby_saw_is_not_told(world):
    world.b.says("mail", "opened")
    world.wait(10)
    world.b.says("mail", "resolved")
    world.wait(15)
    world.a.kill()
    world.wait(15)
    assert not world.told("mail")


def test_a_fault_that_the_standby_sees_only_once_it_is_over_is_not_told_again(world):
    began = datetime.fromtimestamp(world.now, UTC)
    for status in ("opened", "resolved"):
        world.a.says("mail", status)
        world.wait(30)
    world.a.kill()
    for status in ("opened", "resolved"):
        world.b.says("mail", status, started_at=began)
        world.wait(3)
    world.wait(15)
    assert world.outline("mail") == ONCE


def test_a_draft_outlasts_a_restart_of_the_standby(world):
    world.a.kill()
    world.b.says("mail", "opened")
    world.wait(1)
    world.b.start()
    world.wait(12)
    assert world.outline("mail") == ONCE[:1]


def test_gossip_that_waited_out_a_suspension_does_not_let_a_copy_speak(world):
    suspended = world.a.pair
    world.b.pair.receive(suspended.compose())
    buffered = world.b.pair.compose()
    world.a.pair = None
    world.b.says("mail", "opened")
    world.wait(15)
    world.a.pair = suspended
    suspended.receive(buffered)
    world.a.says("mail", "opened")
    world.wait(5)
    assert world.outline("mail") == ONCE[:1]


def test_a_copy_that_cannot_reach_a_receiver_leaves_it_to_the_other(world):
    world.a.reaches_receivers = False
    both_say(world, "mail", "opened")
    assert world.outline("mail") == ONCE[:1]
    world.b.reaches_receivers = False
    both_say(world, "mail", "resolved")
    world.a.reaches_receivers = world.b.reaches_receivers = True
    world.wait(5)
    assert world.outline("mail") == ONCE


def test_in_a_cut_both_speak_and_healing_resolves_the_duplicate(world):
    world.is_cut = True
    world.wait(30)
    both_say(world, "mail", "opened")
    world.is_cut = False
    world.wait(3)
    assert [each["status"] for each in world.told("partner")].count("resolved") == 2
    first, second, ending = world.told("mail")
    assert ending["id"] == second["id"] != first["id"]
    assert ending["facts"] == {"resolution": "duplicate", "duplicate_of": first["id"]}
    assert world.open_in_pagerduty() == [first["id"]]


def test_of_duplicates_the_one_that_reached_people_is_kept(world):
    world.is_cut, world.a.reaches_receivers = True, False
    world.wait(12)
    both_say(world, "mail", "opened")
    world.is_cut = False
    world.wait(5)
    assert world.open_in_pagerduty() == [world.told("mail")[0]["id"]]


def test_a_trigger_that_came_after_the_partners_resolve_is_resolved_again(world):
    both_say(world, "mail", "opened", severity="warning")
    world.is_cut, world.a.reaches_receivers = True, False
    world.wait(12)
    world.a.says("mail", "updated", severity="critical")
    world.wait(30)
    world.b.says("mail", "resolved")
    world.wait(2)
    world.a.reaches_receivers = True
    world.wait(2)
    world.is_cut = False
    world.wait(3)
    assert not world.open_in_pagerduty()


def test_a_lost_partner_is_told_once_and_its_incident_ends_if_nobody_finds_it(world):
    world.a.says("mail", "opened")
    world.wait(2)
    world.a.kill()
    world.wait(100)
    world.b.start()
    world.wait(1000)
    assert world.outline("partner") == ONCE[:1]
    assert "http://partner.test is lost: no answer" in world.b.pair.problem()
    assert world.told("mail")[-1]["facts"] == {"resolution": "unconfirmed"}
    world.a.start()
    world.wait(3)
    assert (world.outline("partner"), world.b.pair.problem()) == (ONCE, None)


def test_a_mute_and_its_end_reach_the_partner(world):
    subject = Subject("*", "*", "mail")
    at, until = (datetime.fromtimestamp(world.now + later, UTC) for later in (0, 3600))
    world.b.mutes.add(Silence(subject=subject, until=until, reason="x", by="me", at=at), world.now)
    world.wait(1)
    both_say(world, "mail", "opened")
    assert not world.told("mail")
    assert world.b.mutes.end(subject, world.now)
    world.wait(3)
    assert world.outline("mail") == ONCE[:1]


def schedule(chance, start, queues):
    """By second, what each copy's dataflow says from then on."""
    due = {}
    for number in range(queues):
        began = start + chance.randrange(250)
        for status, at in (("opened", 0), ("updated", 50), ("resolved", chance.randrange(99, 150))):
            for copy in "ab":
                due[copy, f"q{number}", status] = began + at + chance.randrange(15)
    return due


@pytest.mark.parametrize("seed", range(6))
def test_kills_and_cuts_at_any_step(world, seed):
    chance, may_cut = random.Random(seed), seed % 2
    planned = schedule(chance, world.now, queues=12)
    due, mend, change_at, end = dict(planned), None, world.now, world.now + 500
    while world.now < end or mend:
        for (name, queue, status), at in list(due.items()):
            if at <= world.now and (copy := getattr(world, name)).pair:
                del due[name, queue, status]
                if (status == "opened") != (queue in copy.held):
                    copy.says(
                        queue, status, severity="warning" if status == "opened" else "critical"
                    )
        for _ in world.steps():
            if world.now >= change_at and chance.random() < 0.1:
                mend = mend() if mend else harm(world, chance, may_cut, due)
                change_at = world.now + (chance.randrange(35) if mend else chance.randrange(2, 20))
    world.wait(60)

    assert not world.open_in_pagerduty()
    contents, latest = {}, {}
    for _, each in world.taken["webhook"]:
        assert contents.setdefault((each["id"], each["seq"]), each) == each
        if each["seq"] >= latest.get(each["id"], each)["seq"]:
            latest[each["id"]] = each
    assert {each["status"] for each in latest.values()} == {"resolved"}
    for queue in {queue for _, queue, _ in planned}:
        told = [(at, m) for at, m in world.taken["webhook"] if m["subject"]["name"] == queue]
        resolved = [at for at, m in told if m["status"] == "resolved" and "waiting" in m["facts"]]
        assert told[0][0] <= max(planned[copy, queue, "opened"] for copy in "ab") + 30
        assert min(planned[copy, queue, "resolved"] for copy in "ab") <= resolved[0]
        assert resolved[0] <= max(planned[copy, queue, "resolved"] for copy in "ab") + 30
        assert may_cut or len({m["id"] for _, m in told}) == 1


def harm(world, chance, may_cut, due):
    """Returns what mends it."""
    if may_cut and chance.random() < 0.5:
        world.is_cut = True
        return lambda: setattr(world, "is_cut", False)
    victim = chance.choice(world.both)
    victim.kill()

    def start_without_state():
        other = world.other(victim)
        shutil.rmtree(victim.folder)
        victim.held, victim.messages = dict(other.held), []
        for name, queue, status in [key for key in due if key[0] == victim.folder.name]:
            if (other.folder.name, queue, status) not in due:  # the checkpoint is past it
                del due[name, queue, status]
        victim.start()

    return start_without_state if chance.random() < 0.3 else victim.start


def test_actions_reach_the_partner_also_after_it_has_lost_its_state(world):
    def act(copy, name):
        copy.actions.add([Action(world.now, name, "marker", Subject("*", "*", "*"))])

    act(world.a, "first")
    act(world.b, "second")
    world.wait(3)
    world.b.kill()
    act(world.a, "third")
    world.b.start()
    act(world.b, "fourth")
    world.wait(3)
    for copy in world.both:
        assert {each.id for each in copy.actions.after(0)} == {"first", "second", "third", "fourth"}
        assert not copy.pair.compose().actions
