"""What every detector owes. A new one joins by being listed in a registered cause."""

import pkgutil
import random
import re
from functools import cache
from math import ceil, inf, nan

import orjson
import pytest
from msgspec.structs import replace

from stallwatch import detectors
from stallwatch.destinations.wire import as_json
from stallwatch.detectors import evaluate, silence
from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue import screen
from stallwatch.detectors.registry import CAUSES
from stallwatch.formats import native
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.records import Form, Sample, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import Shard
from tests.scenarios import clusters
from tests.scenarios.harness import incidents, pages
from tests.scenarios.world import HOUR, Load, group, job_events, sample, sidekiq, simulate, sqs

HEALTHY, IDLE = Load(rate=0.3, workers=4, service=5, failing=0.02), Load(0, 4, 5)


def resources(seconds, strain):
    worker, database, redis = (Subject(s, "prod", "main") for s in ("worker", "database", "redis"))
    cpu = 0
    for t in range(0, seconds, 30):
        cpu += 30 * (0.1 + 0.88 * strain(t))
        yield sample(worker, t, "memory_bytes", 4e8 + 1e5 * t * strain(t))
        yield sample(worker, t, "memory_limit_bytes", 1e9)
        yield sample(database, t, "pool_waiting", 9 * strain(t), instance="pod")
        yield sample(database, t, "connections", 40 + 58 * strain(t))
        yield sample(database, t, "max_connections", 100)
        yield sample(redis, t, "cpu_seconds", cpu, Form.TOTAL)


@cache
def world(family, state, hours=2):
    """Input for one family of detectors: `idle`, `healthy`, or a run of `faulty` stretches."""
    seconds, faulty = hours * HOUR, state == "faulty"

    def strained(t):
        return faulty and t % HOUR >= HOUR / 2

    if family == "cluster":
        brokers = clusters.Cluster(seconds=seconds, interval=60)
        brokers.during(0, seconds, traffic=state != "idle")
        if faulty:
            brokers.during(1500, 900, down=(1,)).during(3600, 600, lagging=(2,), active=())
        return brokers.samples()
    if family == "resources":
        return list(resources(seconds, strained))
    if family == "group":
        return group(
            seconds, lambda t: 9 * (state != "idle"), lambda t, p: 50 * (not strained(t + 200 * p))
        )
    phases = [(seconds, IDLE if state == "idle" else HEALTHY)]
    if faulty:
        faults = [
            {},
            {"hung": True},
            {"workers": 20},
            {"failing": 0.8},
            {"rate": 1.5},
            {"workers": 0},
        ]
        phases = [(seconds / 6, HEALTHY.but(**fault)) for fault in faults]
    run = simulate(*phases)
    if family == "sqs":
        return sqs(run, dead_letters="mail-dlq")
    return job_events(run) if family == "jobs" else sidekiq({"mail": run}, interval=60)


every_family = pytest.mark.parametrize(
    "family", ["sqs", "sidekiq", "jobs", "group", "cluster", "resources"]
)


def test_no_cause_or_detector_is_left_out_of_the_registry():
    found = pkgutil.walk_packages(detectors.__path__, "stallwatch.detectors.")
    modules = [pkgutil.resolve_name(module.name) for module in found]
    specs = [each for m in modules for each in vars(m).values() if isinstance(each, CauseSpec)]
    assert set(map(id, specs)) == set(map(id, CAUSES))
    written = {
        each
        for module in modules
        for name, each in vars(module).items()
        if re.fullmatch("detect(_.+)?", name)
    }
    listed = {each for cause in CAUSES for each in (*cause.detectors, *cause.context)}
    assert written - listed == {evaluate.detect, silence.detect}


def test_every_name_that_code_singles_out_is_a_cause():
    assert set(Cause) <= {cause.name for cause in CAUSES}


@every_family
@pytest.mark.parametrize("state", ["idle", "healthy"])
def test_quiet_when_nothing_is_wrong(family, state):
    assert not incidents(world(family, state))


@pytest.mark.parametrize("family", ["sqs", "sidekiq", "jobs", "group"])
def test_the_screen_passes_over_no_detector_that_has_a_symptom(family):
    def check(state, policy):
        called = plan.screened(screen.signs(state.history))
        passed_over.extend(each for each in plan.detectors if each not in called)
        assert all(each in called for each in plan.detectors if each(state.history, policy))

    plan, passed_over = evaluate.causes().plans[Family.QUEUE], []
    assert pages(incidents(world(family, "faulty"), tap=check))
    assert len(set(passed_over)) > len(plan.detectors) / 2


@every_family
def test_short_gaps_page_nobody(family):
    assert not pages(incidents(r for r in world(family, "healthy") if r.ts % 1500 > 110))


@every_family
def test_counters_that_reset_page_nobody(family):
    bases, records = {}, []
    for record in sorted(world(family, "healthy"), key=lambda record: record.ts):
        if isinstance(record, Sample) and record.series.form is Form.TOTAL:
            base = bases.setdefault((record.series, record.ts // 1300), record.value)
            record = replace(record, value=record.value - base)
        records.append(record)
    assert not pages(incidents(records))


@pytest.mark.parametrize("family", ["sqs", "sidekiq", "group", "cluster", "resources"])
def test_values_that_are_not_numbers_count_as_missing(family):
    rng, decoder, records = random.Random(1), Decoder(Settings().input, Tally()), []
    for record in world(family, "healthy"):
        line = orjson.loads(native.encode(record, None))
        if rng.random() < 0.05:
            line["value"] = str(rng.choice([nan, inf, -inf]))
        records += decoder.message(orjson.dumps(line), "test", record.ts)
    assert 0.9 < len(records) / len(world(family, "healthy")) < 1
    assert not pages(incidents(records))


@every_family
@pytest.mark.parametrize("seed", range(3))
def test_wild_values_and_missing_series_break_nothing(family, seed):
    rng, dropped, records = random.Random(seed), {}, []
    for record in world(family, "faulty"):
        if not isinstance(record, Sample):
            wild = {
                "ts": record.ts + rng.uniform(-300, 300),
                "attempt": rng.randrange(3),
                "kind": "",
            }
            records += [replace(record, **wild) if rng.random() < 0.2 else record] * rng.randrange(
                3
            )
        elif not dropped.setdefault(record.series, rng.random() < 0.2):
            value = rng.choice([0, 1, -5, 1e-9, 1e15, 1e99]) if rng.random() < 0.1 else record.value
            records.append(replace(record, value=value))
    for message in incidents(records, restart_every=9):
        assert as_json(message)
        assert message.started_at <= message.at
        assert all(abs(fact) < inf for fact in message.facts.values() if isinstance(fact, float))


@every_family
def test_same_answer_after_snapshots_and_in_any_order(family):
    records = world(family, "faulty")
    messages = incidents(records)
    assert pages(messages)
    assert incidents(records, restart_every=7) == messages
    assert incidents(reversed(records)) == messages


@every_family
def test_memory_is_bounded(family):
    records, shard, sizes = world(family, "healthy", hours=8), Shard(Settings(), None), []
    ticks = {}
    for record in records:
        ticks.setdefault(ceil(record.ts / 60) * 60.0, []).append(record)
    ticks = sorted(ticks.items())
    for hour in range(8):
        part = ticks[len(ticks) * hour // 8 : len(ticks) * (hour + 1) // 8]
        shard.advance(part, part[-1][0])
        sizes.append(len(shard.snapshot()))
    assert max(sizes[5:]) < 1.15 * max(sizes[:4])
