"""Queues in a cohort must end up with the state and the reports that each would have alone."""

import random
from collections import defaultdict
from math import ceil

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from stallwatch.detectors import evaluate
from stallwatch.detectors.causes import Causes
from stallwatch.detectors.registry import CAUSES
from stallwatch.plugin import CauseSpec, Family, Plugin
from stallwatch.schemas.records import ALL_QUEUES, Action, Form, Freeze, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards import migration, registry, snapshot
from stallwatch.shards.cohorts import cohort, lesson, membership, transfer
from stallwatch.shards.cohorts.cohort import Cohort
from stallwatch.shards.guard import Guard
from stallwatch.shards.registry import ShardState
from stallwatch.shards.shard import Shard
from stallwatch.testing import configured, sample, using
from stallwatch.testing.collectors import EPOCH
from stallwatch.web.status import Status

MINUTE, HOUR = 60, 3600
EVERYTHING = ("arrived", "started", "succeeded", "waiting", "running", "oldest_age")
COLLECTORS = {
    "counts": (Form.COUNT, 60, (*EVERYTHING, "empty_polls")),
    "scraped": (Form.SCRAPED, 60, EVERYTHING),
    "scraped, seldom": (Form.SCRAPED, 300, EVERYTHING),
    "totals": (Form.TOTAL, 30, ("arrived", "succeeded", "failed", "waiting", "running", "workers")),
    "the least": (Form.COUNT, 60, ("arrived", "succeeded", "waiting")),
}
EVENTS = ("arrived", "started", "succeeded", "failed", "empty_polls")
MISHAPS = "stop fail flood idle repeat lose silence late reset hoard old freeze zero".split()  # noqa: SIM905


def untidy_queue(subject, dice, collector, seconds, start):
    """Mostly calm, with a mishap now and then. Yields each record's arrival, and the record."""
    form, interval, signals = COLLECTORS[collector]
    usual, totals, waiting, values = dice.choice([0.3, 5, 300]), defaultdict(float), 0, {}
    mishap, until, failing = None, 0, dice.choice([0, 0.01, 0.2])
    for at in range(start, start + seconds, interval):
        if at >= until:
            mishap = dice.choice(MISHAPS) if dice.random() < interval / (2 * HOUR) else None
            until = at + dice.choice([1, 2, 15]) * MINUTE * bool(mishap)
        arrived = int(usual * dice.uniform(0.8, 1.2) + dice.random())
        arrived *= {"flood": 20, "idle": 0}.get(mishap, 1)
        done = 0 if mishap == "stop" else min(waiting + arrived, 5 + int(4 * usual))
        left = min(done, dice.randrange(3)) if usual > 100 and arrived else 0
        waiting += arrived - done + left
        failed = int(done * (0.6 if mishap == "fail" else failing) * dice.uniform(0.9, 1.1))
        if mishap != "repeat" or not values:
            values = {"arrived": arrived, "succeeded": done - left, "failed": failed}
            values |= {"started": done - left + failed, "empty_polls": 3 * (not done), "workers": 8}
            values["waiting"] = 0 if mishap == "zero" else waiting
            values["running"] = (80 if mishap == "hoard" else dice.choice([4, 5, 12])) * bool(done)
            values["oldest_age"] = 400 if mishap == "old" else dice.randrange(3) * bool(waiting)
        if mishap == "freeze":
            yield at, Freeze(EPOCH + at, subject)
        for signal in () if mishap in ("silence", "freeze") else signals:
            totals[signal] = values[signal] + totals[signal] * (mishap != "reset")
            is_total = signal in EVENTS and form == Form.TOTAL
            value = totals[signal] if is_total else values[signal]
            record = sample(subject, at, signal, value, form if signal in EVENTS else Form.LEVEL)
            if mishap != "lose" or dice.random() < 0.7:
                yield at + (dice.choice([0, 5, 200]) if mishap == "late" else 0), record


def fleet(seed, collector, queues=8, seconds=4 * HOUR, start=22 * HOUR, system="sqs"):
    """It runs through midnight."""
    dice, ticks = random.Random(seed), defaultdict(list)
    for number in range(queues):
        subject = Subject(system, "acct", f"q{number}")
        for arrived, record in untidy_queue(subject, dice, collector, seconds, start):
            ticks[float(ceil(EPOCH + arrived))].append(record)
    return ticks


def plain(state):
    saved = msgpack.decode(snapshot.encode(state))
    saved["history"]["reported"].sort()  # a set
    return saved


@pytest.fixture
def judged(monkeypatch):
    """Each tick's reports, and the state now and then, with and without cohorts."""

    def counted(self, entries, rows, now):
        result = step(self, entries, rows, now)
        calm.extend(filter(None, result[0]))
        return result

    def run(ticks, settings, fewest, listening):
        monkeypatch.setattr(membership, "FEWEST", fewest)
        shard, seen = Shard(settings, None, *listening), []
        for number, (end, records) in enumerate(sorted(ticks.items())):
            for tick, reports in shard.advance([(end, records)], end):
                reports = [replace(each, kept_vitals=each.vitals) for each in reports]
                seen.append((tick, sorted(reports, key=lambda report: report.subject)))
            if number % 7 == 0:
                state = snapshot.load(shard.snapshot(), ShardState, migration.shard)
                seen.append({subject: plain(each) for subject, each in state.subjects.items()})
        return seen

    def both(ticks, settings=None, listening=((), ()), most_unpacked=registry.MOST_UNPACKED):
        """Returns the share of steps that were taken in a cohort."""
        settings = settings or Settings()
        alone = run(ticks, settings, 10**6, listening[0])
        assert not calm
        monkeypatch.setattr(registry, "MOST_UNPACKED", most_unpacked)
        for ours, theirs in zip(run(ticks, settings, 1, listening[1]), alone, strict=True):
            assert ours == theirs
        return len(calm) / sum(len({r.subject for r in own}) for own in ticks.values())

    calm, step = [], Cohort.step
    monkeypatch.setattr(Cohort, "step", counted)
    return both


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("collector", COLLECTORS)
def test_an_untidy_fleet(judged, collector, seed):
    assert judged(fleet(seed, collector)) > 0.1


@pytest.mark.parametrize("collector", ["counts", "scraped"])
def test_packed_and_a_few_at_a_time(judged, collector, monkeypatch):
    monkeypatch.setattr(cohort, "AT_ONCE", 3)
    assert judged(fleet(6, collector, seconds=3 * HOUR), most_unpacked=0) > 0.1


@pytest.mark.parametrize(
    "values",
    [{"objective": 20.0}, {"pause": 700.0}, {"retention": 30.0}, {"failure_share": 0.1}],
    ids=lambda values: next(iter(values)),
)
def test_under_other_policies(judged, values):
    assert judged(fleet(2, "counts", seconds=2 * HOUR), configured("q[1-5]", **values)) > 0.15


def test_with_maintenance_and_a_total(judged):
    ticks, at = fleet(3, "totals", seconds=2 * HOUR, system="custom"), EPOCH + 22.5 * HOUR
    everything = Subject("*", "*", "*")
    ticks[at].append(Action(at, "1", "maintenance", everything, start=at, end=at + 10 * MINUTE))
    for second in range(int(23.5 * HOUR), 24 * HOUR, 30):
        ticks[EPOCH + second].append(
            sample(Subject("custom", "acct", ALL_QUEUES), second, "running", 3)
        )
    assert judged(ticks) > 0.1


def test_the_status_page_sees_the_same_steps(judged):
    alone, together = (Status(now=lambda: EPOCH + 26 * HOUR) for _ in range(2))
    listening = [(each.tap, each.is_wanted) for each in (alone, together)]
    assert judged(fleet(4, "counts"), listening=listening) > 0.15
    for subject in alone.summaries():
        assert together.series(subject)["waiting"] == alone.series(subject)["waiting"]


def test_a_listener_that_needs_every_step_is_shown_them(judged):
    alone, together = [], []
    listening = [[lambda state, _, own=own: own.append(state.at)] for own in (alone, together)]
    assert judged(fleet(5, "counts", seconds=HOUR), listening=listening) == 0
    assert together == alone != []


@pytest.mark.parametrize("is_plugin", [True, False], ids=["a plugin's", "our own"])
def test_a_new_detector_is_shown_every_step(judged, is_plugin):
    steps, ticks = [], fleet(5, "counts", seconds=HOUR)
    detectors = (lambda queue, policy: steps.append(queue.now.end),)
    cause = CauseSpec(name="nosy", family=Family.QUEUE, detectors=detectors, diagnose=print)
    with using(Plugin(causes=[cause] * is_plugin)):
        if not is_plugin:
            evaluate.use(Causes([*CAUSES, cause]))
        assert judged(ticks) == 0
    assert len(steps) > 2 * 8 * 50


@pytest.mark.parametrize("where", [(lesson, "learn"), (transfer, "taken_from")], ids=lambda w: w[1])
def test_a_service_outlives_a_fault_in_their_code_and_loses_nothing(where, monkeypatch):
    def run(forgiving):
        shard, ticks = Shard(Settings()), sorted(fleet(5, "counts", seconds=HOUR).items())
        shard.guard = Guard(forgiving)
        ticks = shard.advance(ticks, ticks[-1][0])
        return [sorted(own, key=lambda r: r.subject) for _, own in ticks], shard.guard.take()

    expected, _ = run(forgiving=False)
    monkeypatch.setattr(membership, "FEWEST", 1)
    monkeypatch.setattr(*where, lambda *_: 1 / 0)
    reports, faults = run(forgiving=True)
    assert (reports, bool(faults)) == (expected, True)
    with pytest.raises(ZeroDivisionError):
        run(forgiving=False)
