"""What only shows after hours or weeks: nothing piles up, and nothing old crowds out the new."""

from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, JobEvent, Subject
from stallwatch.schemas.settings import Settings, Time
from stallwatch.series.queue.frames import MOST_KINDS
from stallwatch.series.queue.jobs import Jobs
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.rows import rows_of
from stallwatch.shards import snapshot
from stallwatch.shards.registry import ShardState
from stallwatch.shards.shard import Shard
from tests.scenarios.world import DAY, EPOCH, HOUR, MINUTE, sample

QUEUE = Subject("jobs", "prod", "mail")


def test_an_idle_queue_leaves_no_pile_of_timers():
    idle, shard = Subject("sqs", "acct/eu", "mail"), Shard(Settings())
    for t in range(0, 2 * DAY, 5 * MINUTE + 5):
        shard.advance([(EPOCH + t, [sample(idle, t, "waiting", 0)])], EPOCH + t)
    assert len(shard._timers) < 100


def test_a_timer_that_is_due_a_moment_after_its_tick_waits_for_the_next():
    shard, event = (
        Shard(Settings(time=Time(tick=5))),
        JobEvent(EPOCH - 30.000002, QUEUE, "1", "queued"),
    )
    reports = shard.advance([(EPOCH, [event])], EPOCH + 10 * MINUTE)
    assert reports[-1][1][0].finding("zero_throughput")


def test_a_cluster_that_is_gone_leaves_nothing():
    shard, event = Shard(Settings()), JobEvent(EPOCH, QUEUE, "1", "cancelled")
    idle = sample(Subject("sqs", "acct/eu", "mail"), 0, "waiting", 0)
    shard.advance([(EPOCH, [event, idle])], EPOCH)
    assert len(shard.state.shared) == 2
    shard.advance([], EPOCH + 16 * DAY)
    assert snapshot.load(shard.snapshot(), ShardState, None) == ShardState(clock=EPOCH + 16 * DAY)


def test_what_new_settings_make_overdue_is_decided_in_the_next_tick():
    shard, now = Shard(Settings(defaults=Policy(stated_pause=HOUR))), EPOCH + 10 * MINUTE
    shard.advance([(EPOCH, [JobEvent(EPOCH, QUEUE, "1", "queued")])], now)
    shard = Shard(Settings(defaults=Policy(stated_pause=20)), shard.snapshot())
    assert not shard.advance([], now)
    ((tick, (report,)),) = shard.advance([], now + 1)
    assert tick == now + 1
    assert report.finding("zero_throughput")


def test_the_offsets_of_deleted_topics_are_forgotten():
    topics, shared = Subject("consumer_group", "prod", ALL_QUEUES), SharedSignals()
    for hour in range(200):
        for topic in ("orders", f"replies-{hour}"):
            offset = sample(topics, hour * HOUR, "end_offset", 7, topic=topic)
            shared.note_offsets(*rows_of(topics, [offset]))
        assert shared.offset("end_offset", f"replies-{max(0, hour - 20)}/").value == 7
    assert shared.offset("end_offset", "orders/").value == 7
    assert shared.offset("end_offset", "replies-100/") is None


def cut(jobs, at):
    return jobs.cut(EPOCH + at, lambda kind: HOUR, workers_idle=False)


def test_jobs_cancelled_long_before_they_are_due_leave_nothing_behind():
    jobs = Jobs(EPOCH)
    jobs.apply(JobEvent(EPOCH, QUEUE, "kept", "queued", run_at=EPOCH + DAY))
    for t in range(0, 10 * HOUR, MINUTE):
        jobs.apply(JobEvent(EPOCH + t, QUEUE, f"j{t}", "queued", run_at=EPOCH + t + 90 * DAY))
        jobs.apply(JobEvent(EPOCH + t + 1, QUEUE, f"j{t}", "cancelled"))
        cut(jobs, t + MINUTE)
    assert len(jobs.later) < 100
    assert cut(jobs, DAY).waiting == 1


def test_kinds_that_are_no_longer_used_make_room_for_new_ones():
    jobs = Jobs(EPOCH)
    jobs.apply(JobEvent(EPOCH, QUEUE, "kept", "queued", "Reminder", run_at=EPOCH + 2 * HOUR))
    for n in range(MOST_KINDS):
        jobs.apply(JobEvent(EPOCH, QUEUE, f"j{n}", "succeeded", f"Migration{n}"))
    cut(jobs, HOUR)
    jobs.apply(JobEvent(EPOCH + HOUR, QUEUE, "new", "queued", "Invoice"))
    assert cut(jobs, 2 * HOUR).kinds.keys() == {"Invoice", "Reminder"}
