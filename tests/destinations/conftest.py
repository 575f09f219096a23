import os

import pytest

from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.outbox import Outbox
from stallwatch.destinations.routes import route_for
from stallwatch.schemas.settings import Settings
from tests.destinations.incidents import Clock, eventually
from tests.destinations.servers import ROUTING_KEY, Server


@pytest.fixture(autouse=True)
def nowhere_else(tmp_path, monkeypatch, serve):
    """No test finds real settings or secrets, and `pagerduty:` leads to a server of our own."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("STALLWATCH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("STALLWATCH_PAGERDUTY_URL", serve().url)
    monkeypatch.setenv("STALLWATCH_PAGERDUTY_KEY", ROUTING_KEY)
    monkeypatch.setattr("stallwatch.destinations.outbox.CHECK_EVERY", 0.02)


@pytest.fixture
def serve():
    servers = []

    def start(kind=Server, *clock):
        servers.append(kind(*clock))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def clock():
    return Clock()


class Delivery:
    """What `run` and `notify` both deliver with. A second one is a restart of the first."""

    def __init__(self, folder, place, clock, settings):
        route = route_for(place, settings, clock)
        self.failures = []
        self.journal = Journal(folder / "journal", [route.name])
        self.outbox = Outbox(self.journal, [route], self.failures.append, Mutes(None), clock)

    def deliver(self, *messages):
        self.outbox.post(list(messages))
        self.outbox.begin(is_live=True)
        eventually(lambda: self.failures or not self.journal.backlog())
        assert not self.failures


@pytest.fixture
def delivery(tmp_path, clock):
    made = []

    def start(place, **settings):
        if made:
            made[-1].outbox.close(30)
        made.append(Delivery(tmp_path, place, clock, Settings(**settings)))
        return made[-1]

    yield start
    made[-1].outbox.close(30)
