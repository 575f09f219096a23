"""What version 1 had learned of three queues, saved part of the way through each story."""

import pytest

from stallwatch.incidents.correlator import Correlator, merge_snapshots
from stallwatch.schemas.records import Form, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards import migration, snapshot
from stallwatch.shards.registry import ShardState
from stallwatch.shards.shard import Shard
from tests.scenarios.harness import pages, told_by
from tests.scenarios.world import DAY, EPOCH, HOUR, Load, sample, simulate, sqs
from tests.versions.kept import KEPT

SAVED = KEPT / "1" / "queues"


def restored(name):
    correlator = merge_snapshots([(SAVED / f"{name}.correlator").read_bytes()])
    return Shard(Settings(), (SAVED / f"{name}.shard").read_bytes()), Correlator(
        Settings(), correlator
    )


def carried_on(name, records):
    shard, correlator = restored(name)
    return told_by(shard, correlator, [r for r in records if r.ts > shard.state.clock])


def test_the_means_seed_the_baselines():
    saved = snapshot.load(restored("nightly")[0].snapshot(), ShardState, migration.shard)
    (state,) = saved.subjects.values()
    assert state.history.baseline.service == pytest.approx(12.81, abs=0.01)  # as it was saved


def test_a_nightly_batch_is_still_a_habit():
    night = Load(rate=0.01, workers=2, service=10)
    batch = night.but(extra=350)
    run = simulate((2 * HOUR, night), (DAY, batch), (DAY, batch), (2 * HOUR, batch))
    assert not pages(carried_on("nightly", sqs(run)))


def test_rounds_are_still_a_habit():
    usual = Load(rate=0.5, workers=4, service=4)
    run = simulate(*[(420, usual.but(workers=0)), (60, usual.but(workers=60))] * 20)
    assert not pages(carried_on("rounds", sqs(run)))


def test_a_stop_of_arrivals_keeps_its_id_and_stays_open_until_they_resume():
    queue, records = Subject("sqs", "a", "forms"), []
    for t in range(DAY, DAY + 16 * HOUR, 300):
        count = 60 * (t >= DAY + 14 * HOUR)
        records += [sample(queue, t, s, count, Form.COUNT) for s in ("arrived", "succeeded")]
        records.append(sample(queue, t, "waiting", 0))
    (held,) = restored("office")[1].held()
    (ending,) = carried_on("office", records)
    assert (ending.id, ending.status) == (held, "resolved")
    assert ending.at.timestamp() > EPOCH + DAY + 14 * HOUR
