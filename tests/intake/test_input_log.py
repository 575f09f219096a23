"""A crash long after the last checkpoint, with input that cannot be read again."""

import math
from bisect import bisect_right
from types import SimpleNamespace

import pytest

from stallwatch.flows.local import LocalFlow
from stallwatch.intake import input_log
from stallwatch.intake.input_log import Entry, InputLog
from stallwatch.intake.live import Intake
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.testing import EPOCH, MINUTE, Load, job_events, pages, sidekiq, simulate

USUAL = Load(rate=0.3, workers=4, service=6)
RUN = simulate((10 * MINUTE, USUAL), (15 * MINUTE, USUAL.but(workers=0)))
FAULT = EPOCH + 10 * MINUTE
DOWNTIME = 5


class Scraped:
    """Gives only what happens while it is open."""

    name, gapless, problem = "scraped", False, None

    def __init__(self, records, world, position):
        self._records, self._world = records, world
        self.clock, self.missed = world.now, position is not None

    def read(self):
        span = self.clock, self._world.now
        first, last = (bisect_right(self._records, at, key=lambda r: r.ts) for at in span)
        self.clock = self._world.now
        return [Batch(self._records[first:last], self.clock)] if first < last else []

    def position(self):
        return self.clock

    def close(self):
        pass


def first_page(records, log=None, saved_at=math.inf, crash_at=math.inf):
    """Batches reach the flow only once saved, which is what restoring a checkpoint amounts to."""
    world, flow = SimpleNamespace(now=EPOCH), LocalFlow(Settings())
    records = sorted(records, key=lambda record: record.ts)

    def start(saved):
        def feeds(positions):
            return [Scraped(records, world, positions.get(Scraped.name))]

        intake = Intake(feeds, Settings().time, lambda: world.now)
        intake.input_log = log and InputLog(log)
        intake.open(saved)
        return intake

    intake, saved = start(None), None
    while not pages(flow.messages) and world.now < FAULT + 15 * MINUTE:
        world.now += 1
        while batch := intake.next():
            if not saved_at < world.now <= crash_at:
                flow.take(batch)
        if world.now == saved_at:
            saved = intake.snapshot()
        if world.now == crash_at:
            intake.close()
            world.now += DOWNTIME
            intake = start(saved)
    return world.now, [page.cause for page in pages(flow.messages)]


@pytest.mark.parametrize(
    "records",
    [sidekiq({"mail": RUN}, interval=15), [e for e in job_events(RUN) if e.ts < FAULT + 60]],
    ids=["scrapes", "job events that cease"],
)
def test_the_page_for_a_fault_under_way_is_only_as_late_as_the_restart(tmp_path, records):
    due, causes = first_page(records)
    crash = {"saved_at": FAULT - 2 * MINUTE, "crash_at": due - 25}
    at, found = first_page(records, tmp_path / "log", **crash)
    assert found == causes != []
    assert due <= at <= due + DOWNTIME + 3  # ticks, to freeze and thaw
    assert first_page(records, None, **crash) != (at, found)


def test_input_is_dropped_once_a_checkpoint_that_covers_it_is_surely_saved(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr(input_log, "time", SimpleNamespace(monotonic=lambda: now))
    log = InputLog(tmp_path / "log")
    for now in range(100):
        log.append(Scraped, [Entry(now, [])])
        log.note_checkpoint({Scraped.name: now})
    assert log.entry_after(Scraped.name, -math.inf).arrived == 99 - input_log.COMMITTED_AFTER


def test_a_damaged_log_is_named(tmp_path):
    (tmp_path / "log").write_bytes(b"x" * 5000)
    with pytest.raises(UserError, match=r"log is damaged .*delete it"):
        InputLog(tmp_path / "log")
