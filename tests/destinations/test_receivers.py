"""Each receiver's contract."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from rigs.alertmanager import alertmanager
from rigs.process import fetch
from stallwatch.destinations.receivers import webhook
from stallwatch.destinations.receivers.kind import Notice
from stallwatch.destinations.reconciler import View
from stallwatch.flows.control import Control
from stallwatch.intake.actions import ActionLog
from stallwatch.schemas.incident import Advice, Cause
from stallwatch.schemas.receivers import Filter
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.service.publisher import Publisher
from tests.destinations.incidents import eventually, message, resolved
from tests.destinations.servers import SECRET, PagerDuty, Slack, Verifier

ODD = "<!channel> & <@U123> *é* " * 400


def firing(server):
    return json.loads(fetch(f"{server.url}/api/v2/alerts"))


def test_alertmanager_shows_one_alert_through_an_incident_and_restarts(
    start_rig, serve, delivery, clock
):
    person = serve()
    server = start_rig(alertmanager(person.url))
    place = f"alertmanager+{server.url}"
    labels = {"k8s.ns": "shop", "severity": "theirs", "9": "x", "empty": ""}

    delivery(place).deliver(message("a", severity="warning", labels=labels))
    (alert,) = firing(server)
    assert {"k8s_ns": "shop", "exported_severity": "theirs", "_9": "x"}.items() <= alert[
        "labels"
    ].items()
    assert alert["annotations"]["avoid"] == "Requeueing."
    eventually(lambda: person.taken)

    ours = delivery(place)
    ours.deliver(message("a", 1, cause=Cause.POISON_JOB))
    (alert,) = firing(server)
    assert (alert["labels"]["cause"], alert["labels"]["severity"]) == ("poison_job", "critical")

    eventually(lambda: ours.outbox.notifiers[0]._repeat_due)  # a start's own repeat is over
    server.process.kill()
    server.process.start()
    assert firing(server) == []
    told = len(person.taken)
    clock.sleep(61)  # which also puts our clock ahead of the server's
    eventually(lambda: len(person.taken) > told)
    assert person.taken[-1]["commonLabels"]["cause"] == "poison_job"

    ours.deliver(resolved("a", 2, cause=Cause.POISON_JOB))
    assert firing(server) == []
    eventually(lambda: person.taken[-1]["status"] == "resolved")


def test_alertmanager_takes_an_onset_in_the_future(start_rig, serve, delivery):
    server = start_rig(alertmanager(serve().url))
    ours, tomorrow = delivery(f"alertmanager+{server.url}/"), datetime.now(UTC) + timedelta(1)
    ours.deliver(message("a", started_at=tomorrow))
    assert len(firing(server)) == 1
    ours.deliver(resolved("a", started_at=tomorrow))
    assert (firing(server), ours.outbox.refusals()) == ([], "")


def test_alertmanager_is_not_reminded_of_what_resolved_while_it_was_down(serve, delivery, clock):
    server = serve()
    ours = delivery(f"alertmanager+{server.url}")
    ours.deliver(message("a"))
    server.trouble = (503, "")
    clock.sleep(61)
    eventually(lambda: clock.passed > 200)
    ours.outbox.post([resolved("a")])
    tries = len(server.tries)
    eventually(lambda: len(server.tries) > tries + 1)
    server.taken.clear()
    server.trouble = None
    ours.deliver()
    ends = [datetime.fromisoformat(a["endsAt"]).timestamp() for post in server.taken for a in post]
    assert ends and max(ends) <= clock.time()


def test_what_is_open_in_alertmanager_is_taken_over_after_a_loss_of_state(
    start_rig, serve, delivery, tmp_path
):
    server = start_rig(alertmanager(serve().url))
    place, own = f"alertmanager+{server.url}", {"k8s.ns": "shop", "severity": "theirs"}
    neighbour = delivery(place, sources=("other",))
    neighbour.deliver(message("theirs"))
    neighbour.outbox.close(30)
    (tmp_path / "journal").unlink()
    before = delivery(place, sources=("a", "b"))
    before.deliver(message("ours", labels=own))
    before.outbox.close(30)
    labels = sorted(str(alert["labels"]) for alert in firing(server))

    settings = Settings(sources=("b", "c"), to=(place,))
    publisher = Publisher(
        settings, False, None, Control(), ActionLog(None, 0), is_new=True, is_live=True
    )
    publisher.outbox.begin(is_live=True)
    found_again = message("new", 0, subject=Subject("jobs", "prod", "ours"), labels=own)
    view = View({"new": found_again.subject}, time.time(), True, True, settings)
    (continued,) = publisher.publish([found_again], view)
    assert (continued.id, continued.status) == ("ours", "updated")
    eventually(lambda: not publisher.journal.backlog())
    assert sorted(str(alert["labels"]) for alert in firing(server)) == labels
    publisher.publish([resolved("new", subject=found_again.subject, labels=own)], view)
    publisher.outbox.close(30)
    assert [alert["labels"]["incident"] for alert in firing(server)] == ["theirs"]


def test_pagerduty_is_triggered_again_only_by_what_is_worse(serve, delivery, clock):
    """Someone may have resolved the alert there, and any trigger would then page."""
    server = serve(PagerDuty, clock)
    server.script = [(400, "")]
    place, spread = f"pagerduty+{server.url}", {"affected_count": 3}
    for seq, changes in enumerate(
        [
            {"severity": "warning"},  # refused
            {"severity": "warning"},
            {"severity": "warning", "cause": Cause.POISON_JOB},
            {},
            {"facts": {"waiting": 4000}},
            {"facts": spread},
            {"facts": spread},
        ]
    ):
        delivery(place, filter=Filter(severity="warning")).deliver(message("a", seq, **changes))
    delivery(place).deliver(resolved("a", 7))
    *triggers, resolve = server.taken
    assert [event["payload"]["custom_details"]["seq"] for event in triggers] == [1, 3, 5]
    assert resolve["event_action"] == "resolve"


def test_pagerduty_gets_a_storm_within_its_rate_and_sizes(serve, delivery, clock, monkeypatch):
    server = serve(PagerDuty, clock)
    monkeypatch.setenv("STALLWATCH_PAGERDUTY_URL", f"{server.url}/v2/enqueue")
    huge = message("huge", summary=ODD * 60, subject=Subject("jobs", "prod", ODD))
    ours = delivery("pagerduty:")
    ours.deliver(huge, *(message(str(n)) for n in range(130)))
    ours.deliver(resolved("huge"))
    assert (len(server.taken), server.turned_down) == (132, [])
    assert (server.outline[0], server.outline[-1]) == (("huge", "trigger"), ("huge", "resolve"))
    assert server.taken[1]["payload"]["custom_details"]["advice"]["avoid"] == ["Requeueing."]


def test_slack_gets_names_as_text_within_its_rate_and_sizes(serve, delivery, clock):
    server = serve(Slack, clock)
    odd = message("odd", summary=ODD, subject=Subject("jobs", "p", ODD), advice=Advice([ODD], []))
    linked = message("a", runbook="https://example.com/?a=1&b=2")
    delivery(f"slack+{server.url}/T/B/x").deliver(odd, linked, message("b", summary=""))
    assert (len(server.taken), server.turned_down) == (3, [])
    assert "<https://example.com/?a=1&amp;b=2|Runbook>" in str(server.taken[1])
    post = json.dumps(server.taken[0], ensure_ascii=False)
    assert "&lt;!channel&gt; &amp; &lt;@U123&gt;" in post
    assert "<" not in post and '"type": "mrkdwn"' not in post
    assert post.count("&") == sum(map(post.count, ("&lt;", "&gt;", "&amp;")))


def test_slack_is_told_all_at_first_even_if_that_is_an_update(serve, delivery, clock):
    server = serve(Slack, clock)
    ours = delivery(f"slack+{server.url}/x")
    for each in [message("a", severity="info"), message("a", 1, severity="warning")]:
        ours.deliver(each)
    ours.deliver(message("a", 2))
    ours.deliver(resolved("a", 3))
    about = "workers_stuck on a (jobs, prod)"
    assert server.outline == [f"{s}: {about}" for s in ("WARNING", "UPDATE, CRITICAL", "RESOLVED")]
    assert ["Requeueing" in str(post) for post in server.taken] == [True, False, False]


def test_a_webhook_passes_the_reference_verifier_and_keeps_its_id_on_a_retry(
    serve, delivery, clock, monkeypatch
):
    monkeypatch.setenv("STALLWATCH_WEBHOOK_SECRET", SECRET)
    server = serve(Verifier, clock)
    server.script = [(429, "", ("Retry-After", "100"))]
    delivery(f"webhook+{server.url}/hook").deliver(message("a.b é", summary=ODD))
    assert server.outline == [("a.b é", "opened")]
    (early, _, first), (late, _, second) = server.tries
    assert late - early >= 100
    assert first["webhook-id"] == second["webhook-id"] and "." not in first["webhook-id"]
    assert int(second["webhook-timestamp"]) - int(first["webhook-timestamp"]) >= 100


@pytest.mark.parametrize("known", [SECRET, "whsec_" + "A" * 32])
def test_either_secret_verifies_while_they_are_rotated(known):
    secrets = f"{SECRET} whsec_{'A' * 32}"
    body, headers = webhook.request(Notice(message("a"), [], datetime.now(UTC), secrets))
    assert Webhook(known).verify(body, dict(headers))["id"] == "a"
