from urllib.parse import urlsplit

import pytest
import redis

from rigs import databases
from rigs.process import HOST, free_port
from stallwatch.schemas.errors import UserError
from tests.sources.polling import following, history, latest


def test_the_primary_is_followed_when_it_changes(start_rig):
    servers = [start_rig(databases.redis()).url for _ in range(2)]
    for waiting, url in enumerate(servers, 1):
        client = redis.Redis.from_url(url)
        client.sadd("queues", "mail")
        client.lpush("queue:mail", *["{}"] * waiting)
    old, new = (urlsplit(url).port for url in servers)
    port = start_rig(databases.sentinel("jobs", old, "hunter2"))
    url = f"redis+sentinel://{HOST}:{free_port()},{HOST}:{port}/jobs/0?sentinel_password=hunter2"
    with following(f"{url}&interval=0.05") as follower:
        follower.until(lambda: latest(follower.records, "mail", "waiting") == 1)
        sentinel = redis.Redis(HOST, port, password="hunter2")
        sentinel.execute_command("SENTINEL", "REMOVE", "jobs")
        sentinel.execute_command("SENTINEL", "MONITOR", "jobs", HOST, new, 1)
        follower.until(lambda: latest(follower.records, "mail", "waiting") == 2)
    assert {r.subject.name for r in follower.records if r.subject.system == "redis"} == {"jobs"}

    with pytest.raises(UserError, match="no primary 'other'"):
        history(url.replace("/jobs/", "/other/"))
    with pytest.raises(UserError, match=r"Sentinel refused.*sentinel_password=") as refusal:
        history(url.replace("hunter2", "hunter3"))
    assert "hunter" not in str(refusal.value)


def test_the_primary_must_be_named():
    with pytest.raises(UserError, match="such as /mymaster/0"):
        history(f"redis+sentinel://{HOST}:1")
