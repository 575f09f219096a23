"""Plain thresholds from the settings."""

import pytest

from stallwatch.cli.config import load_settings
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import Rule
from stallwatch.shards.policies import policy_for
from stallwatch.testing import (
    DAY,
    EPOCH,
    HOUR,
    MINUTE,
    Form,
    Load,
    Subject,
    configured,
    incidents,
    job_events,
    outage,
    pages,
    sample,
    sidekiq,
    simulate,
    sqs,
    the_page,
)
from tests.scenarios import clusters
from tests.support.product import messages, stallwatch

USUAL = Load(rate=1, workers=8, service=3)
DISK = Subject("metric", "prod", 'disk_used{mount="/"}')


def ruled(*rules, name="*"):
    return configured(name, rules=rules)


def series(subject, value, seconds=HOUR, every=15, form=Form.LEVEL):
    return [sample(subject, t, "any", value(t), form) for t in range(0, seconds, every)]


def deep_queue(depth, name="mail"):
    """Its workers are quick, so no depth here is a fault by itself."""
    queue, records = Subject("sqs", "acct/eu", name), []
    for t in range(0, HOUR, MINUTE):
        records += [sample(queue, t, each, 6000, Form.COUNT) for each in ("arrived", "succeeded")]
        records += [sample(queue, t, "waiting", depth(t))] if depth(t) is not None else []
    return records


def test_a_most_waiting_pages_after_its_duration_and_resolves():
    records = deep_queue(lambda t: 1500 if 600 <= t < 1800 else 20)
    assert not pages(incidents(records))
    rule = Rule("waiting", above=1000, lasting=600, severity="critical")
    page = the_page(incidents(records, ruled(rule)), "threshold")
    assert (page.at.timestamp() - EPOCH, page.started_at.timestamp() - EPOCH) == (1200, 600)
    assert (page.severity, page.facts["rule"]) == ("critical", "waiting above 1,000")
    assert "waiting is at 1,500, and has been above 1,000 for 10 min." in page.summary


def test_a_dip_under_the_limit_starts_the_duration_again():
    records = deep_queue(lambda t: 1500 if t % 600 else 20)
    assert not incidents(records, ruled(Rule("waiting", above=1000, lasting=600)))


def test_a_metric_that_goes_missing_mends_no_rule():
    records = deep_queue(lambda t: 1500 if t < 900 else None)
    the_page(incidents(records, ruled(Rule("waiting", above=1000))), "threshold", resolves=False)


@pytest.mark.parametrize("collector", [sqs, job_events, lambda run: sidekiq({"mail": run})])
def test_a_least_rate_is_not_fooled_by_the_noise_of_single_steps(collector):
    run = simulate((HOUR / 2, USUAL), (HOUR / 2, USUAL.but(rate=0.4)), (HOUR / 2, USUAL))
    settings = ruled(Rule("succeeded", below=0.6, lasting=600))
    page = the_page(incidents(collector(run), settings), "threshold", by=HOUR / 2 + 800)
    assert page.at.timestamp() - EPOCH > HOUR / 2 + 450


def test_a_diagnosis_outranks_a_rule_and_takes_its_severity():
    records = sqs(outage(USUAL, USUAL.but(failing=0.4)))
    plain = the_page(incidents(records), "processing_failures")
    always = Rule("arrived", above=0.1, severity="critical")
    told = [m for m in incidents(records, ruled(always)) if m.cause == "processing_failures"]
    assert (plain.severity, told[0].severity) == ("warning", "critical")
    assert told[0].findings[0].expected is not None  # it learned while the rule was broken
    assert told[0].findings[-1].detector == "threshold"


def test_a_rule_on_a_dead_letter_queue_pages_for_a_pile_that_does_not_grow():
    pile = Subject("sqs", "acct/eu", "mail-dlq")
    records = deep_queue(lambda t: 0) + [sample(pile, t, "waiting", 7) for t in range(0, HOUR, 60)]
    settings = ruled(Rule("waiting", above=0), name="*-dlq")
    page = the_page(incidents(records, settings), "threshold", by=240, resolves=False)
    assert page.summary.startswith("mail-dlq breaks a rule: waiting is at 7")


def test_a_clusters_partitions_are_a_total_and_its_controllers_are_counted():
    brokers = clusters.Cluster(seconds=HOUR).during(600, 120, down=(1,))
    rules = Rule("active_controllers", below=1, lasting=60), Rule("under_replicated", 0, lasting=30)
    page = the_page(incidents(brokers.samples(), ruled(*rules)), "threshold")
    assert page.facts["rule"] == "under_replicated above 0"


def test_any_series_is_held_to_its_rule_from_its_first_minutes_and_across_restarts():
    records = series(DISK, lambda t: 95 if 60 <= t < 600 else 50)
    settings = ruled(Rule('disk_*{*mount="/"*', above=90, lasting=60))
    told = incidents(records, settings)
    the_page(told, "threshold", by=120)
    assert incidents(records, settings, restart_every=3) == told
    assert not incidents(records, ruled(Rule('disk_*{*mount="/tmp"*', above=90)))


def test_a_rule_resolves_though_the_series_is_still_unusual():
    records = series(DISK, lambda t: 95 if 0 <= t - 2 * DAY < 900 else 50, 2 * DAY + HOUR, MINUTE)
    told = incidents(records, ruled(Rule("disk_used", above=90)))
    the_page(told, "threshold")


def test_a_counter_is_held_to_a_rate():
    errors = Subject("metric", "prod", "errors_total")
    records = series(errors, lambda t: 1e6 + 0.1 * t + 3 * max(0, t - 1800), form=Form.TOTAL)
    page = the_page(incidents(records, ruled(Rule("errors_total", 2))), "threshold", 2100, False)
    assert "errors_total is at 3.1 a second" in page.summary


def test_different_rules_that_break_together_each_page():
    load = Subject("metric", "prod", "load")
    records = series(DISK, lambda t: 95) + series(load, lambda t: 95)
    assert len(pages(incidents(records, ruled(Rule("disk_used", 90), Rule("load", 9))))) == 2


def settings_of(text, tmp_path):
    (tmp_path / "stallwatch.toml").write_text(text)
    return load_settings(tmp_path / "stallwatch.toml")


def test_a_later_table_replaces_only_the_rules_on_its_own_metrics(tmp_path):
    text = """
        defaults.rules = [{ metric = "waiting", above = 10 }, { metric = "dead", above = 0 }]
        [[subjects]]
        name = "mail"
        rules = [{ metric = "Waiting", above = 99, for = "0s" }]
    """
    rules = policy_for(Subject("sqs", "eu", "mail"), settings_of(text, tmp_path)).rules
    assert rules == (Rule("dead", 0), Rule("waiting", 99, lasting=0))


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ('metric = "waiting"', r"rules\[1\]: give it .?above"),
        ('metric = "waiting", above = 1, below = 5', "every value would break it"),
        ('metric = "waiting", above = 1, for = "soon"', r"rules\[1\].for: 'soon' is not a length"),
        ('metric = "rabbitmq_queue_messages_ready", above = 1', "the signal 'waiting'"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, complaint, tmp_path):
    with pytest.raises(UserError, match=complaint):
        settings_of(f"defaults.rules = [{{ {rule} }}]", tmp_path)


def test_a_replay_watches_a_metric_for_its_rule_and_warns_of_a_misspelt_one(tmp_path):
    rules = '{ metric = "oven_celsius", above = 250 }, { metric = "wating", above = 1 }'
    (tmp_path / "stallwatch.toml").write_text(f"[[subjects]]\nrules = [{rules}]")
    lines = (f'oven_celsius{{oven="a"}} 300 {1000 * (EPOCH + t)}\n' for t in range(0, 600, 30))
    (tmp_path / "ovens.prom").write_text("".join(lines))
    done = stallwatch("replay", "ovens.prom", "--json", "--workers", 2, cwd=tmp_path)
    (page,) = messages(done.stdout)
    assert (page["cause"], page["subject"]["name"]) == ("threshold", 'oven_celsius{oven="a"}')
    assert done.stderr.count("applies to nothing") == 1
    assert "did you mean waiting?" in done.stderr
