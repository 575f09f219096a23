"""Who is told what, through filters, outages, restarts and mutes."""

from datetime import UTC, datetime

import pytest

from stallwatch.destinations.mutes import Mutes
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.receivers import Filter, Receiver, Silence
from stallwatch.schemas.records import Subject
from tests.destinations.incidents import eventually, message, resolved
from tests.destinations.servers import ROUTING_KEY, PagerDuty, Server

MIXED = [
    message("note", severity="info"),
    message("slow", severity="warning", cause=Cause.SLOW_JOBS, labels={"team": "billing-eu"}),
    message("stuck", labels={"team": "mail"}),
    message("blind", cause=Cause.MONITOR_BLIND),
]


@pytest.mark.parametrize(
    ("kind", "chosen", "sent"),
    [
        ("webhook", Filter(), "slow stuck blind"),
        ("pagerduty", Filter(), "stuck blind"),
        ("pagerduty", Filter(severity="warning"), "slow stuck blind"),
        ("webhook", Filter(severity="info"), "note slow stuck blind"),
        ("webhook", Filter(causes=(Cause.SLOW_JOBS,)), "slow blind"),
        ("webhook", Filter(except_causes=(Cause.MONITOR_BLIND,)), "slow stuck"),
        ("webhook", Filter(labels={"team": "billing-*"}), "slow blind"),
    ],
)
def test_filters(serve, delivery, kind, chosen, sent):
    server = serve(PagerDuty if kind == "pagerduty" else Server)
    delivery(f"{kind}+{server.url}", filter=chosen).deliver(*MIXED)
    assert [incident for incident, _ in server.outline] == sent.split()


def test_what_was_sent_as_open_is_resolved_though_the_filter_has_changed(serve, delivery):
    server = serve()
    delivery(f"webhook+{server.url}").deliver(message("a"))
    only_others = Filter(causes=(Cause.SLOW_JOBS,))
    delivery(f"webhook+{server.url}", filter=only_others).deliver(resolved("a"))
    assert server.outline == [("a", "opened"), ("a", "resolved")]


def outage(server, ours, clock, answer):
    ours.deliver(message("before"))
    server.trouble = answer
    ours.outbox.post([message("brief"), resolved("before"), message("lasting")])
    ours.outbox.post([resolved("brief"), message("lasting", 1)])
    eventually(lambda: clock.passed > 7 * 60)
    assert "takes no messages" in ours.outbox.trouble()
    server.trouble = None
    ours.deliver()
    eventually(lambda: ours.outbox.trouble() is None)
    return server.outline[1:]


@pytest.mark.parametrize("status", [503, 429, 404])
def test_a_webhook_that_was_down_for_minutes_gets_everything(serve, delivery, clock, status):
    server = serve()
    assert outage(server, delivery(f"webhook+{server.url}"), clock, (status, "")) == [
        ("brief", "opened"),
        ("before", "resolved"),
        ("lasting", "opened"),
        ("brief", "resolved"),
        ("lasting", "updated"),
    ]


def test_a_pager_that_was_down_for_minutes_rings_only_for_what_is_open(serve, delivery, clock):
    server = serve(PagerDuty, clock)
    told = outage(server, delivery(f"pagerduty+{server.url}"), clock, (500, ""))
    assert told == [("before", "resolve"), ("brief", "resolve"), ("lasting", "trigger")]


def test_after_a_restart_nothing_is_repeated_and_what_is_over_pages_nobody(serve, delivery):
    server = serve()
    delivery(f"webhook+{server.url}").deliver(message("a"), message("b"))
    again = delivery(f"webhook+{server.url}")
    again.outbox.post([message("a"), message("b"), message("brief")])
    again.deliver(resolved("brief"), resolved("a"))
    assert server.outline[2:] == [("brief", "resolved"), ("a", "resolved")]


def test_a_new_receiver_learns_what_is_open(serve, delivery):
    delivery(f"webhook+{serve().url}").deliver(message("a"), message("b"), resolved("b"))
    server = serve()
    delivery(f"webhook+{server.url}").deliver()
    eventually(lambda: server.outline == [("a", "opened")])


def test_a_refused_message_is_not_retried_and_its_echo_shows_no_secret(serve, delivery, caplog):
    server = serve()
    server.script = [(400, f"bad key {ROUTING_KEY} at /hunter2 from Bearer sesame")]
    receiver = Receiver(url=f"pagerduty+{server.url}/hunter2", headers={"X-Token": "sesame"})
    ours = delivery("oncall", receivers={"oncall": receiver})
    ours.deliver(message("a"), message("b"))
    assert [event["dedup_key"] for event in server.taken] == ["b"]
    assert ours.outbox.refusals() == "oncall refused 1 message"
    assert "HTTP 400 bad key *** at /*** from Bearer ***" in caplog.text


def mute(clock, name, seconds):
    until = datetime.fromtimestamp(clock.time() + seconds, UTC)
    silence = Silence(subject=Subject("*", "*", name), until=until, reason="migration", by="me")
    Mutes(None).add(silence, clock.time())


def test_an_incident_that_outlasts_its_mute_pages_even_across_a_restart(serve, delivery, clock):
    server = serve()
    ours = delivery(f"webhook+{server.url}")
    ours.deliver(message("db-early"))
    mute(clock, "db-*", 3600)
    ours.deliver(message("db-brief"), message("db-long"), message("other"), message("db-early", 1))
    ours.deliver(resolved("db-brief"), resolved("db-early", 2), message("db-long", 1))
    assert server.outline[1:] == [("other", "opened"), ("db-early", "resolved")]
    delivery(f"webhook+{server.url}").deliver(message("another"))
    assert server.outline[3:] == [("another", "opened")]
    clock.sleep(3601)
    eventually(lambda: server.outline[4:] == [("db-long", "updated")])


def test_a_mute_does_not_silence_the_other_subjects_that_an_incident_speaks_for(
    serve, delivery, clock
):
    server = serve()
    mute(clock, "db-*", 3600)
    ours = delivery(f"webhook+{server.url}")
    ours.deliver(message("db-a", facts={"affected": ["db-b"]}))
    ours.deliver(message("db-a", 1, facts={"affected": ["db-b", "checkout"]}))
    assert server.outline == [("db-a", "updated")]
