"""What receivers make of acknowledgements, mutes in messages, links and threads."""

import json

import pytest
from msgspec.structs import replace

from stallwatch.schemas.receivers import Receiver
from tests.destinations.incidents import eventually, message, resolved
from tests.destinations.servers import PagerDuty, Slack

ACKNOWLEDGED, MUTED = {"acknowledged_by": "kim"}, {"muted_by": "kim"}


class SlackApi(Slack):
    def handle(self, path, headers, body):
        status, text, *more = super().handle(path, headers, body)
        assert (path, headers["Authorization"]) == ("/api/chat.postMessage", "Bearer xoxb-1")
        answer = json.dumps({"ok": True, "ts": f"{len(self.taken)}.000100"})
        return (200, answer) if status == 202 else (status, text, *more)


def test_what_is_acknowledged_or_muted_notifies_nobody(serve, delivery):
    ours = delivery(f"webhook+{(server := serve()).url}")
    ours.deliver(message("a"), message("b", facts=MUTED), message("c", facts=MUTED))
    ours.deliver(message("a", 1, facts=ACKNOWLEDGED), replace(resolved("c"), facts=MUTED))
    assert server.outline == [("a", "opened")]
    ours.deliver(message("a", 2), message("b", 1))
    assert server.outline[1:] == [("a", "updated"), ("b", "updated")]


def test_alertmanager_goes_on_with_fresh_numbers_and_a_link(serve, delivery, clock):
    ours = delivery(f"alertmanager+{(server := serve()).url}", public_url="https://watch.test")
    ours.deliver(message("a", facts=ACKNOWLEDGED))
    ours.outbox.notifiers[0].fresh = lambda old: replace(old, summary="414 wait")
    eventually(
        lambda: clock.sleep(61) or server.taken[-1][0]["annotations"]["summary"] == "414 wait"
    )
    first, last = server.taken[0][0], server.taken[-1][0]
    assert first["labels"] == last["labels"]
    assert last["generatorURL"] == "https://watch.test/#incident/a"


def test_pagerduty_links_to_the_page_and_a_runbook(serve, delivery):
    ours = delivery(f"pagerduty+{(server := serve(PagerDuty)).url}", public_url="http://watch.test")
    ours.deliver(page := message("a", runbook=None))
    links = [each["href"].removeprefix("http://watch.test") for each in server.taken[0]["links"]]
    assert links == ["/#incident/a", f"/runbooks/{page.cause}"]


@pytest.mark.parametrize("error", ["ratelimited", "not_in_channel"])
def test_a_slack_bot_keeps_a_thread_for_each_incident(serve, delivery, clock, error):
    server = serve(SlackApi, clock)
    url = f"slack+{server.url}/api/chat.postMessage"
    bot = {"receivers": {"chat": Receiver(url=url, secret="xoxb-1", channel="C1")}}
    server.script = [(200, json.dumps({"ok": False, "error": error}))]
    delivery("chat", **bot).deliver(message("a", severity="warning"), message("b"))
    restarted = delivery("chat", **bot)
    restarted.deliver(message("a", 1), resolved("b"))
    restarted.deliver(resolved("a", 2))
    assert {post["channel"] for post in server.taken} == {"C1"}
    assert [(post.get("thread_ts"), post.get("reply_broadcast")) for post in server.taken] == [
        (None, None),
        (None, None),
        ("1.000100", True),
        ("2.000100", False),
        ("1.000100", False),
    ]
