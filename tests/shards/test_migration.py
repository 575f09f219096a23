"""What the kept files of version 1 do not hold."""

from msgspec import Raw, msgpack

from stallwatch.schemas.records import Subject
from stallwatch.shards import migration
from stallwatch.shards.shard import SHARDS, shard_for


def test_rabbitmq_queues_move_to_the_shard_of_their_cluster():
    queues = [Subject("rabbitmq", "prod", f"q{n}") for n in range(SHARDS)]
    other = Subject("sqs", "prod", "mail")
    old = [{"watches": {q: {"of": q.name}, other: {}}, "commons": {}, "clock": 5} for q in queues]
    moved = migration.regrouped([msgpack.encode((1, each)) for each in old], shard_for)
    for number, saved in enumerate(moved):
        _, state = msgpack.decode(saved, type=tuple[int, Raw])
        own = {q: {"of": q.name} for q in queues if shard_for(q) == number}
        assert msgpack.decode(state, type=migration._Shard).watches == own | {other: {}}
    assert len({shard_for(each) for each in [*queues, Subject("celery", "prod", "x")]}) == 1
    assert len(moved) == SHARDS
