"""What the search proposes for each kind of mistake, and what it says of its own evidence."""

from collections import defaultdict

import pytest
from msgspec.structs import replace

from stallwatch.cli.config import load_settings
from stallwatch.formats.tally import Tally
from stallwatch.intake.recorded_run import RecordedRun
from stallwatch.intake.segments import segments_in
from stallwatch.intake.ticks import tick_of
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Override, Settings
from stallwatch.shards.policies import policy_for
from stallwatch.testing import pages
from stallwatch.tuning.knobs import overrides, toml_lines
from stallwatch.tuning.score import Label
from stallwatch.tuning.trials import Trials
from stallwatch.tuning.tuner import Tuner
from tests.scenarios import clusters
from tests.scenarios.harness import configured, incidents
from tests.scenarios.world import EPOCH, MINUTE, Load, group, job_events, sidekiq, simulate, sqs
from tests.versions.kept import KEPT

USUAL = Load(rate=0.3, workers=4, service=6)
CALM = (30 * MINUTE, USUAL)


def stop(minutes):
    return minutes * MINUTE, USUAL.but(workers=0)


def fault(start, end, name="mail"):
    return Label(EPOCH + start * MINUTE, EPOCH + end * MINUTE, name)


def trials_of(records):
    ticks, trials = defaultdict(list), Trials(Settings())
    for record in records:
        ticks[tick_of(record.ts, Settings().time.tick)].append(record)
    trials.take(MicroBatch(sorted(ticks.items()), max(ticks)))
    return trials, {record.subject for record in records}


def tuned(records, *labels):
    (trials, subjects), times = trials_of(records), [record.ts for record in records]
    return Tuner(trials, Settings(), labels, subjects, lambda: None).propose(min(times), max(times))


def mistakes(result):
    return len(result.missed), len(result.false_pages), result.repeats


def test_one_short_fault_is_caught_but_proves_nothing():
    proposal = tuned(sqs(simulate(CALM, stop(2), CALM), interval=15), fault(30, 32))
    (fix,) = proposal.fixes
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((1, 0, 0), (0, 0, 0))
    assert fix.check.found == 0


def test_no_false_page_is_ended_at_the_price_of_a_fault():
    records = sqs(simulate(CALM, stop(6), CALM, stop(12), CALM, stop(12), CALM))
    proposal = tuned(records, fault(30, 36))
    assert (proposal.tables, mistakes(proposal.after)) == ((), (0, 2, 0))


def test_a_cure_that_hides_a_fault_in_the_part_held_back_is_dropped():
    records = sqs(simulate(CALM, stop(10), CALM, CALM, CALM, stop(6), CALM))
    proposal = tuned(records, fault(130, 136))
    assert (proposal.tables, mistakes(proposal.after)) == ((), (0, 1, 0))


def test_a_value_that_took_the_whole_history_to_find_claims_no_check():
    (fix,) = tuned(sqs(simulate(CALM, stop(5), CALM, stop(15), CALM))).fixes
    assert (fix.fixed, fix.check) == (2, None)


def test_a_fault_that_comes_and_goes_pages_once():
    records = sqs(simulate(CALM, stop(6), (12 * MINUTE, USUAL), stop(6), CALM, CALM))
    proposal = tuned(records, fault(30, 54))
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((0, 0, 1), (0, 0, 0))
    assert [list(table.values) for table in proposal.tables] == [["resolve_after"]]


def test_a_deploy_that_stops_every_queue_is_cured_for_all_of_them_at_once():
    names = ("mail", "sms", "push")
    runs = {name: simulate(CALM, stop(5), CALM, seed=seed) for seed, name in enumerate(names)}
    proposal = tuned(sidekiq(runs, interval=60))
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((0, 1, 0), (0, 0, 0))
    assert [(t.name, t.system, list(t.values)) for t in proposal.tables] == [
        ("*", "sidekiq", ["pause"])
    ]


def test_a_storm_does_not_spread_one_queues_cure_to_the_others():
    surge = (25 * MINUTE, USUAL.but(rate=1.1))
    records = sqs(simulate(CALM, surge, CALM, CALM, CALM), "exports")
    records += sqs(simulate((145 * MINUTE, USUAL), seed=2), "mail")
    scraped = [record for record in records if not 120 < (record.ts - EPOCH) / MINUTE < 128]
    proposal = tuned(scraped)
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((0, 2, 0), (0, 0, 0))
    changed = {table.name: list(table.values) for table in proposal.tables}
    assert changed == {"exports": ["objective", "pause"], "mail": ["pause"]}


@pytest.mark.parametrize("ending", [stop(8), (25 * MINUTE, USUAL.but(rate=1.1))])
def test_a_page_that_is_only_put_off_past_the_end_is_no_cure(ending):
    proposal = tuned(sqs(simulate(CALM, ending)))
    assert (proposal.tables, mistakes(proposal.after)) == ((), (0, 1, 0))


def test_a_cure_of_earlier_pages_leaves_the_pending_one_counted():
    proposal = tuned(sqs(simulate(CALM, stop(5), CALM, stop(6))))
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((0, 2, 0), (0, 1, 0))


def test_a_harmless_share_of_failures_that_stands_to_the_end_is_cured():
    proposal = tuned(job_events(simulate(CALM, CALM, (30 * MINUTE, USUAL.but(failing=0.3)))))
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((0, 1, 0), (0, 0, 0))
    assert [list(table.values) for table in proposal.tables] == [["failure_share"]]


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("import-17", 0, 70), ("reply-3f2b8c1e-9d4a-4e7b-8a10-5c6d7e8f9a0b", 15, 95)],
)
def test_a_name_that_never_returns_gets_no_rule(name, start, end):
    records = sqs(simulate(CALM, stop(6), CALM, CALM), name)
    records = [record for record in records if start <= (record.ts - EPOCH) / MINUTE <= end]
    proposal = tuned(records + sqs(simulate((96 * MINUTE, USUAL), seed=2), "mail"))
    assert (proposal.tables, [each.name for each in proposal.one_offs]) == ((), [name])


def test_brokers_that_are_slow_to_restart():
    cluster = clusters.Cluster(interval=60, seconds=60 * MINUTE).restart(1, 20 * MINUTE, away=400)
    proposal = tuned(cluster.samples())
    assert (mistakes(proposal.before), mistakes(proposal.after)) == ((0, 1, 0), (0, 0, 0))
    assert [list(table.values) for table in proposal.tables] == [["restart"]]


def stalled(t, partition):
    return 0 if 1800 < t < 2700 else 30


@pytest.mark.parametrize("system", ["sqs", "sidekiq", "jobs", "consumer_group"])
def test_a_trial_of_one_subject_says_what_a_whole_replay_does(system):
    runs = {"mail": simulate(CALM, stop(15), CALM), "sms": simulate(CALM, CALM, stop(15), seed=2)}
    records = {
        "sqs": lambda: [r for name, run in runs.items() for r in sqs(run, name)],
        "sidekiq": lambda: sidekiq(runs, interval=60),
        "jobs": lambda: [r for name, run in runs.items() for r in job_events(run, name)],
        "consumer_group": lambda: group(4000, lambda t: 10, stalled, name="mail"),
    }[system]()
    (trials, subjects), settings = trials_of(records), configured("mail", pause=480)
    mail = [subject for subject in subjects if subject.name == "mail"]
    trials.prepare(mail, subjects)
    expected = incidents(records, settings)
    assert trials.messages != expected
    assert trials.attempt(mail, settings).messages == expected
    assert trials.replay({mail[0].cluster}, settings) == expected


@pytest.mark.parametrize("name", ["*", "jobs[0]", 'a"\\\n[defaults]', "${HOME}", "\x1b[2Jé"])
def test_a_table_names_its_subject_and_no_other(name, tmp_path):
    own = Subject("sqs", "prod", name)
    others = [replace(own, name="jobs0"), replace(own, cluster="staging")]
    (table,) = overrides({own: {"pause": 480}}, [own, *others])
    lines = list(toml_lines(table))
    assert all(map(str.isprintable, lines))
    (path := tmp_path / "tuned.toml").write_text("\n".join(lines))
    settings = load_settings(path)
    assert [policy_for(subject, settings).pause for subject in (own, *others)] == [480, 150, 150]


def test_a_name_that_is_unique_needs_no_cluster():
    mail = Subject("sqs", "prod", "mail")
    assert overrides({mail: {"pause": 480}}, [mail]) == (Override("mail", values={"pause": 480}),)


def test_trials_of_a_recorded_run_start_from_its_checkpoint():
    recording = segments_in(KEPT / "1" / "recording")
    run, trials = RecordedRun(recording, Tally(), Settings()), Trials(Settings())
    while batch := run.next():
        trials.take(batch)
    (page,) = pages(trials.messages)
    trials.prepare([page.subject], run.subjects)
    assert pages(trials.attempt([page.subject], Settings()).messages) == [page]
