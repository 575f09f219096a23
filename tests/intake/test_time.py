"""The rules of time, on the parts that keep them, with a clock that the test turns."""

import math

import numpy as np
import pytest

from stallwatch.intake import ticks
from stallwatch.intake.live import Intake
from stallwatch.intake.span import Span, real_span
from stallwatch.intake.ticks import TickBuffer
from stallwatch.schemas.policy import DAY, HOUR
from stallwatch.schemas.records import Batch, Form, Freeze, Sample, Series, Subject
from stallwatch.schemas.settings import Time
from stallwatch.sources.kafka.watermark import PartitionClock

T = 1_800_000_000.0
YEAR = 365 * DAY


def sample(ts, name="a"):
    return Sample(ts, Series(Subject("sqs", "c", name), "waiting", Form.LEVEL), 1)


def arrivals(stamps, now=T + DAY):
    partition = PartitionClock(grace=5)
    found, _ = partition.take(np.array(stamps, float), stamps, now)
    return [round(at - T) for at in found], partition


def test_a_record_within_the_grace_keeps_its_place_and_a_later_one_arrives_now():
    found, partition = arrivals([T + n for n in (0, 1, 2, 3, 20, 17, 2)])
    assert found == [0, 1, 2, 3, 20, 17, 15]
    assert partition.clock == T + 15


@pytest.mark.parametrize("wrong", [T + 3 * YEAR, T + 5 * HOUR, T - 30 * YEAR, math.inf])
@pytest.mark.parametrize("place", [0, 1, 6])
def test_a_wrong_stamp_moves_no_clock_and_no_other_record(wrong, place):
    stamps = [T + n for n in range(12)]
    found, partition = arrivals([*stamps[:place], wrong, *stamps[place:]])
    assert found[:place] + found[place + 1 :] == list(range(12))
    assert partition.clock == T + 6


def test_a_jump_counts_once_the_next_records_confirm_it():
    stamps = [T + n for n in range(5)] + [T + HOUR + n for n in range(5)]
    assert arrivals(stamps[:-1])[1].clock == T - 1
    found, partition = arrivals(stamps)
    assert found[5:] == [3600, 3601, 3602, 3603, 3604]
    assert partition.clock == T + HOUR - 1


def test_the_end_of_a_partition_confirms_a_jump_and_then_the_clock_trails_the_wall():
    _, partition = arrivals([T + n for n in range(5)] + [T + HOUR])
    times, items = partition.at_end(T + DAY, T + DAY)
    assert (times.tolist(), items) == ([T + HOUR], [T + HOUR])
    assert partition.clock == T + DAY - 5


def test_a_tick_holds_what_arrived_up_to_its_end_and_closes_only_then():
    buffer = TickBuffer(5)
    for at in (T + 5, T + 5.1):
        buffer.add(Batch([sample(at)], at))
    assert buffer.close(T + 4.9) == []
    assert buffer.close(T + 4.95) is None
    assert buffer.close(T + 9) == [(T + 5, [sample(T + 5)])]


def test_a_slow_series_is_kept_and_one_from_the_future_is_counted():
    buffer = TickBuffer(5)
    buffer.add(Batch([sample(T - 600), sample(T + YEAR), sample(T)], T))
    assert buffer.close(T) == [(T, [sample(T - 600), sample(T)])]
    assert buffer.from_the_future == 1


def test_overdue_records_join_the_next_tick_and_cannot_pile_up(monkeypatch):
    monkeypatch.setattr(ticks, "MOST_OVERDUE", 3)
    buffer = TickBuffer(5, clock=T)
    buffer.add(Batch([sample(T - 60)] * 2, T - 60))
    assert buffer.close(T) is None
    buffer.add(Batch([sample(T - 60)], T - 60))
    assert buffer.close(T) == [(T + 5, [sample(T - 60)] * 3)]


@pytest.mark.parametrize(
    ("other", "is_kept"),
    [
        (Span(T + 5 * HOUR, T + 5 * HOUR, 1), True),
        (Span(T + DAY, T + DAY, 1), False),
        (Span(T + DAY, T + DAY, 1, stated=True), True),
        (Span(T + YEAR, T + YEAR, 1, stated=True), False),
        (Span(T + YEAR, T + YEAR, 1, confirmed=True), True),
        (Span(T + YEAR, T + YEAR + HOUR, 500), True),
        (Span(T - 20 * DAY, T - 20 * DAY, 1), True),
        (Span(T - YEAR, T - YEAR, 20), False),
    ],
)
def test_only_a_small_group_beyond_a_long_gap_is_stray(other, is_kept):
    first, last = real_span([Span(T, T + HOUR, 1000), other])
    assert first <= T < T + HOUR <= last
    assert (first <= other.first <= last) == is_kept


def test_one_point_a_day_is_all_real():
    days = [Span(T + n * DAY, T + n * DAY, 1) for n in range(60)]
    assert real_span(days) == (T, T + 59 * DAY)


class Scripted:
    """A feed with one sample a second, up to the wall clock, ten at a time."""

    def __init__(self, name, world, clock):
        self.name, self.world, self.clock = name, world, clock
        self.problem, self.missed = None, False

    def read(self):
        if self.problem:
            return []
        times = range(int(self.clock) + 1, int(min(self.clock + 10, self.world.now)) + 1)
        self.clock = max(times, default=self.clock)
        return [Batch([sample(at, self.name)], at) for at in times]

    def position(self):
        return self.clock

    def close(self):
        pass


class World:
    def __init__(self, **clocks):
        self.now, self.seen = T, []
        self.restart(None, **clocks)

    def restart(self, saved, **clocks):
        self.feeds = {name: Scripted(name, self, clock) for name, clock in clocks.items()}
        self.intake = Intake(lambda _: list(self.feeds.values()), Time(tick=5), lambda: self.now)
        self.intake.open(saved)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            if batch := self.intake.next():
                self.seen += [(tick, r) for tick, records in batch.ticks for r in records]

    def about(self, name, system="sqs"):
        return [
            (t, r) for t, r in self.seen if (r.subject.name, r.subject.system) == (name, system)
        ]

    def freezes(self, name):
        return [(t, r.frozen) for t, r in self.about(name) if isinstance(r, Freeze)]


def test_a_feed_that_is_ahead_waits_for_the_one_that_is_behind():
    world = World(a=T - HOUR, b=T - DAY)
    world.wait(100)
    assert world.feeds["a"].clock == T - HOUR
    assert world.intake.buffer.clock == T - DAY + 1000


def test_a_lost_feed_holds_the_rest_for_a_minute_and_then_freezes_and_is_reported():
    world = World(a=T, b=T)
    world.wait(20)
    world.feeds["b"].problem = "connection refused"
    world.wait(59)
    assert world.intake.buffer.clock == T + 20
    assert not world.about("b", "stallwatch")

    world.wait(41)
    assert world.intake.buffer.clock == T + 115
    assert world.freezes("b") == [(T + 25, True)]
    assert not world.freezes("a")
    assert [r.ts for _, r in world.about("a")] == [T + n for n in range(1, 116)]
    notices = [record for _, record in world.about("b", "stallwatch")]
    assert notices[0].value == 60
    assert notices[-1].value > 90
    assert dict(notices[0].series.labels) == {"reason": "connection refused"}

    world.feeds["b"].problem = None
    world.wait(40)
    assert world.about("b", "stallwatch")[-1][1].value == 0
    assert [frozen for _, frozen in world.freezes("b")] == [True, False]
    assert [r.ts for _, r in world.about("b") if type(r) is Sample] == [
        T + n for n in range(1, 161)
    ]


def test_a_short_failure_leaves_no_trace():
    world, undisturbed = World(a=T, b=T), World(a=T, b=T)
    world.feeds["b"].problem = "timed out"
    world.wait(40)
    world.feeds["b"].problem = None
    world.wait(40)
    undisturbed.wait(80)
    assert world.about("b") == undisturbed.about("b")
    assert len(world.seen) == len(undisturbed.seen)


def test_a_lost_feed_that_is_taken_off_the_list_gets_its_all_clear():
    world = World(a=T, b=T)
    world.wait(10)
    world.feeds["b"].problem = "gone"
    world.wait(80)
    world.restart(world.intake.snapshot(), a=world.now)
    world.wait(20)
    assert world.about("b", "stallwatch")[-1][1].value == 0
    assert all(frozen for _, frozen in world.freezes("b"))


def test_input_missed_while_we_were_stopped_is_not_silence():
    world = World(a=T)
    world.wait(12)
    world.now += HOUR
    world.restart(world.intake.snapshot(), a=world.now)
    world.feeds["a"].missed = True
    world.wait(15)
    assert world.freezes("a") == [(T + 20, True), (T + HOUR + 15, False)]
    assert [r.ts for _, r in world.about("a")][:12] == [T + n for n in range(1, 13)]


def notices(world, name):
    """In the order in which a shard applies them."""
    found = [(tick, r.ts, r.value) for tick, r in world.about(name, "stallwatch")]
    return [value for _, _, value in sorted(found)]


@pytest.mark.parametrize("blind_for", range(70, 75))
def test_the_all_clear_after_a_restart_follows_every_notice_from_before_it(blind_for):
    world = World(a=T, b=T)
    world.feeds["b"].problem = "gone"
    world.wait(blind_for)
    world.restart(world.intake.snapshot(), a=world.now, b=world.now)
    world.wait(20)
    assert notices(world, "b")[0] >= 60
    assert notices(world, "b").index(0) == len(notices(world, "b")) - 1


def test_a_feed_whose_clock_goes_on_while_it_fails_freezes_its_subjects_at_once():
    world = World(a=T)
    world.wait(20)
    world.feeds["a"].problem = "connection refused"
    for _ in range(30):
        world.feeds["a"].clock = world.now + 1
        world.wait(1)
    assert world.freezes("a") == [(T + 30, True)]

    world.restart(world.intake.snapshot(), a=world.now)
    world.wait(10)
    assert [frozen for _, frozen in world.freezes("a")] == [True, False]
    assert not any(notices(world, "a"))
