"""The rules for stallwatch's own health, evaluated by promtool on half an hour of a pair."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

import stallwatch.service
from rigs.kubernetes import CHART
from rigs.process import program, run
from tests.conftest import required

RULES = CHART / "alerts.yml"
ONE, NONE, GONE = "1+0x30", "0+0x30", "_x30"
BRIEFLY_NONE = "1+0x27 0 0 0"
HEALTHY = {
    "up": (ONE, ONE),
    "stallwatch_lag_seconds": ("6+0x30", "6+0x30"),
    "stallwatch_primary": (ONE, NONE),
    "stallwatch_partner_up": (ONE, ONE),
    "stallwatch_undelivered_messages{destination='pagerduty'}": (NONE, NONE),
    "stallwatch_source_up{source='db'}": (ONE, ONE),
    "stallwatch_samples_total{source='db'}": ("0+900x30", "0+900x30"),
    "stallwatch_job_events_total{source='db'}": (NONE, NONE),
    "stallwatch_rejects_total{source='db'}": ("0+5x30", "0+5x30"),
    "stallwatch_refused_records_total": (NONE, NONE),
    "stallwatch_faults_total": ("3+0x30", NONE),
}
SITUATIONS = {
    "all is well": ({}, ""),
    "a copy restarts": ({"up": (ONE, BRIEFLY_NONE), "partner_up": (BRIEFLY_NONE, ONE)}, ""),
    "both restart": ({"up": (BRIEFLY_NONE, BRIEFLY_NONE)}, ""),
    "a copy is down": ({"up": (ONE, NONE), "partner_up": (NONE, GONE)}, "PartnerLost"),
    "both are down": ({"up": (NONE, NONE)}, "Down"),
    "nothing is scraped": ({"up": (GONE, GONE)}, "Down"),
    "a copy catches up": ({"lag_seconds": ("6+0x30", "9000+0x30")}, ""),
    "both lag": ({"lag_seconds": ("6+20x30", "6+20x30")}, "Behind"),
    "the receiver refuses": ({"undelivered": (ONE, NONE)}, "NotDelivering"),
    "it refuses a lone copy": (
        {"undelivered": (ONE, GONE), "primary": (GONE, GONE)},
        "NotDelivering",
    ),
    "the spare holds messages": ({"undelivered": (NONE, ONE)}, ""),
    "one copy is blind": ({"source_up": (ONE, NONE)}, ""),
    "both are blind": ({"source_up": (NONE, NONE)}, "SourceDown"),
    "too many subjects": ({"refused": ("0+9x30", "0+9x30")}, "RefusingSubjects"),
    "a bug": ({"faults": ("0+0x24 1+0x5", NONE)}, "Faults"),
    "a new format": ({"rejects": ("0+500x30", "0+500x30")}, "RejectingInput"),
}


@contextmanager
def promtool():
    yield program("promtool", "prometheus")


@pytest.mark.parametrize(("changes", "alert"), SITUATIONS.values(), ids=SITUATIONS)
def test_a_situation_fires_its_one_alert_or_none(tmp_path, changes, alert):
    series = []
    for name, usual in HEALTHY.items():
        metric, _, labels = name.rstrip("}").partition("{")
        changed = (changes[key] for key in changes if re.match(f"(stallwatch_)?{key}", metric))
        for copy, values in enumerate(next(changed, usual)):
            place = f"job='stallwatch', instance='{copy}', {labels}".replace("'", '"')
            series.append({"series": f"{metric}{{{place}}}", "values": values})
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": f'{{alertname="Stallwatch{alert}"}}', "value": 1}] * bool(alert),
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    with required(promtool()) as tool:
        assert "SUCCESS" in run(tool, "test", "rules", tmp_path / "test.yml")


def test_every_rule_has_a_situation_and_reads_metrics_that_exist():
    rules = RULES.read_text()
    tried = {alert for _, alert in SITUATIONS.values() if alert}
    assert set(re.findall(r"alert: Stallwatch(\w+)", rules)) == tried
    code = "".join(p.read_text() for p in Path(stallwatch.service.__file__).parent.rglob("*.py"))
    assert not [name for name in re.findall(r"stallwatch_(\w+)", rules) if f'"{name}"' not in code]
