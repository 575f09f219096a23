import pytest
import redis

from rigs import databases
from rigs.job_apps import job_app

DOCUMENTED_RIGHTS = "~* +@read +select +info +client|list +pubsub|numsub +pubsub|numpat"


@pytest.fixture
def store(redis_url):
    """An empty database, for layouts that are written by hand."""
    client = redis.Redis.from_url(redis_url.removesuffix("/0") + "/7")
    client.flushdb()
    client.url = redis_url.removesuffix("/0") + "/7"
    yield client
    client.close()


@pytest.fixture
def start_app(start_rig):
    """A real library on an empty Redis, and the URL that reads it often."""

    def start(library, **options):
        url = start_rig(databases.redis()).url
        redis.Redis.from_url(url).execute_command(f"ACL SETUSER watcher on >pw {DOCUMENTED_RIGHTS}")
        watcher = url.replace("//", "//watcher:pw@")
        return start_rig(job_app(library, url, **options)), f"{watcher}?interval=0.1"

    return start
