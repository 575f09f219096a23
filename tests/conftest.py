"""Fixtures for all. Where a real server is missing its tests skip and say why; in CI they fail."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from rigs import databases
from rigs.kafka import kafka_cluster
from rigs.process import Unavailable
from rigs.prometheus import prometheus
from rigs.sidekiq import sidekiq as sidekiq_rig
from tests.support.product import Service, morning_records, stallwatch, write
from tests.support.topics import Reader


@contextmanager
def required(rig, hint=""):
    with ExitStack() as stack:
        try:
            running = stack.enter_context(rig)
        except Unavailable as missing:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{hint}{missing}")
        yield running


@pytest.fixture(scope="session")
def kafka():
    """One broker: `.bootstrap`, `.metrics_url`, `.create_topic()`. It creates no topic unasked."""
    # Importing Docker's client is slow, so only tests that need a broker pay for it.
    from rigs.kafka_container import docker_answers, kafka_container

    rig = kafka_container() if docker_answers() else kafka_cluster()
    with required(rig, "no Docker engine answers, and ") as broker:
        yield broker


@pytest.fixture(scope="session")
def redis_url():
    with required(databases.redis()) as server:
        yield server.url


@pytest.fixture(scope="session")
def postgres_url():
    with required(databases.postgres()) as server:
        yield server.url


@pytest.fixture(scope="session")
def mariadb_url():
    with required(databases.mariadb()) as server:
        yield server.url


@pytest.fixture
def start_rig():
    """Start a rig of this test's own, which it may stop: `start_rig(kafka_cluster())`."""
    with ExitStack() as stack:
        yield lambda rig: stack.enter_context(required(rig))


@pytest.fixture
def start_prometheus(start_rig):
    """`start_prometheus(history=OPENMETRICS, scrape=[URL], flags=[...])` has `.url`, `.process`."""
    return lambda **options: start_rig(prometheus(**options))


@pytest.fixture
def sidekiq(start_rig):
    """Sidekiq on an empty Redis: `.redis_url`, `.worker()`, `.push()`, `.ruby()`."""
    return start_rig(sidekiq_rig(start_rig(databases.redis()).url))


@pytest.fixture(autouse=True)
def nowhere_else(tmp_path, monkeypatch):
    """No test finds a stallwatch.toml, or leaves state, outside its own folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def morning_file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("morning") / "morning.jsonl", morning_records())


@pytest.fixture(scope="session")
def morning_messages(morning_file):
    return stallwatch("replay", morning_file, "--json", cwd=morning_file.parent).stdout


@pytest.fixture
def reader():
    made = []
    yield lambda *arguments, **options: made.append(Reader(*arguments, **options)) or made[-1]
    for each in made:
        each.feed.close()


@pytest.fixture
def service(tmp_path):
    made = []

    def make(*arguments):
        made.append(Service(tmp_path, *arguments))
        return made[-1]

    yield make
    for each in made:
        each.kill()
