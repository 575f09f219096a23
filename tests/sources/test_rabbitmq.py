"""The answers have the shape of RabbitMQ 3.10's. lab/checks/test_rabbitmq.py asks the real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Freeze
from tests.sources.polling import following, history, latest


def queue(name, vhost="/", **fields):
    levels = {"messages_ready": 7, "messages_unacknowledged": 3, "consumers": 1}
    return {"name": name, "vhost": vhost, "type": "classic"} | levels | fields


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, broker = urlsplit(self.path), self.server
        answer = {"/api/overview": broker.overview, "/api/nodes": broker.nodes}.get(url.path)
        if answer is None:
            page, size = (int(parse_qs(url.query)[each][0]) for each in ("page", "page_size"))
            items = broker.queues[(page - 1) * size : page * size]
            answer = {"items": items, "page_count": -(-len(broker.queues) // size)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def broker():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.overview, server.queues = {"rates_mode": "basic"}, []
        server.nodes = [{"name": "rabbit@a", "mem_alarm": True}, {"name": "rabbit@down"}]
        server.url = f"rabbitmq+http://watcher:pw@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_every_page_of_queues_is_read_but_for_plumbing_and_streams(broker):
    broker.queues = [queue(f"q{number}") for number in range(600)]
    broker.queues += [queue("celeryev.1f"), queue("log", type="stream"), queue("q0", "shop")]
    found = history(broker.url)
    names = {record.subject.name for record in found}
    assert names == {"rabbit@a", "shop/q0", *(f"q{number}" for number in range(600))}
    assert [latest(found, "q599", each) for each in ("waiting", "running", "workers")] == [7, 3, 1]
    assert latest(found, "rabbit@a", "memory_alarm") == 1


def test_counters_are_zero_until_used_and_unknown_where_they_are_off(broker):
    stats = {"publish": 9, "deliver_get": 6, "ack": 2, "deliver_no_ack": 3}
    broker.queues = [queue("busy", message_stats=stats), queue("unused", message_stats=[])]
    broker.queues.append({"name": "on a dead node", "vhost": "/"})
    found = history(broker.url)
    assert [latest(found, "busy", each) for each in ("arrived", "started", "succeeded")] == [
        9,
        6,
        5,
    ]
    assert [latest(found, name, "succeeded") for name in ("unused", "on a dead node")] == [0, None]
    broker.overview = {"rates_mode": "none"}
    assert latest(history(broker.url), "unused", "succeeded") is None


def test_a_deleted_queue_is_not_a_silent_one(broker):
    broker.queues = [queue("mail"), queue("amq.gen-1")]
    with following(f"{broker.url}?interval=0.05") as follower:
        follower.polls()
        broker.queues = broker.queues[:1]
        follower.polls(3)
    assert [r.subject.name for r in follower.records if isinstance(r, Freeze)] == ["amq.gen-1"]


@pytest.mark.parametrize(
    ("overview", "advice"), [({"disable_stats": True}, "per-object"), (b"<html>", "15672")]
)
def test_a_server_that_cannot_tell_says_what_can(broker, overview, advice):
    broker.overview = overview
    with pytest.raises(UserError, match=advice):
        history(broker.url)
