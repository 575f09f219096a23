"""Plugins: in every command, and harmless when they are broken."""

import shutil
import time
from contextlib import closing
from math import nan

import pytest
from msgspec.structs import replace

from rigs.process import wait_until
from stallwatch.plugin import CauseSpec, Family, Plugin, Symptom, Verdict
from stallwatch.schemas.plugin_errors import BadPluginError
from stallwatch.testing import EPOCH, HOUR, Load, incidents, outage, sqs, using
from tests.destinations.servers import Server
from tests.docs.generate import ROOT
from tests.support.product import (
    HURRIED,
    Service,
    busy_queue,
    complaint,
    messages,
    stallwatch,
    write,
)

USUAL = Load(rate=0.5, workers=4, service=3)
STOP = sqs(outage(USUAL, USUAL.but(workers=0)))
BROKEN = """
from stallwatch.plugin import *

def fail(*_):
    raise KeyError("a secret")

NEVER = CauseSpec(name="never", family="queue", detectors=[fail], diagnose=fail, before="slow_jobs")
PLUGIN = Plugin(causes=[NEVER], receivers={"broken": ReceiverKind(fail)})
"""


class Mine(Symptom):
    detector = "mine"
    extra: object = None


class Impostor(Symptom):
    detector = "zero_throughput"


def always(queue, policy):
    return Mine(text="It is.", since=queue.now.end)


def verdict(case, **changes):
    return Verdict(
        **{"severity": "warning", "since": EPOCH, "summary": "Mine.", "do": []} | changes
    )


def plugin(detect=lambda queue, policy: None, diagnose=lambda case: None, **more):
    spec = CauseSpec(name="mine", family=Family.QUEUE, detectors=(detect,), diagnose=diagnose)
    return Plugin(causes=[replace(spec, **more)])


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (plugin(lambda queue, policy: 1 / 0), "ZeroDivisionError at detectors/test_plugins.py"),
        (plugin(lambda queue, policy: exit(1)), "SystemExit"),
        (plugin(lambda queue, policy: "trouble"), "must return None, or a Symptom"),
        (plugin(lambda *_: Mine(text="", since=EPOCH, extra={1: 2})), "cannot be saved"),
        (plugin(lambda *_: Mine(text="", since=EPOCH, value=nan)), "NaN"),
        (plugin(lambda *_: Mine(text="", since=EPOCH * 1000)), "`since` must be a time"),
        (plugin(lambda *_: Impostor(text="", since=EPOCH)), "zero_throughput is taken"),
        (plugin(diagnose=lambda case: case.nothing, before="poison_job"), "AttributeError"),
        (plugin(diagnose=lambda c: verdict(c, severity="dire"), before="poison_job"), "severity"),
    ],
)
def test_a_broken_cause_is_counted_and_changes_no_incident(broken, words):
    with pytest.raises(AssertionError, match=words), using(broken):
        told = incidents(STOP, restart_every=50)
    assert told == incidents(STOP) != []


def test_a_symptom_that_never_ends_keeps_no_baseline_from_learning():
    with using(plugin(always)):
        told = incidents(STOP)
    assert [m.summary for m in told] == [m.summary for m in incidents(STOP)]
    assert told[0].findings[-1].detector == "mine"


@pytest.mark.parametrize(("before", "cause"), [(None, "consumers_stopped"), ("poison_job", "mine")])
def test_a_cause_follows_ours_unless_it_says_which_it_outranks(before, cause):
    def diagnose(case):
        return verdict(case) if case.report.finding("zero_throughput") else None

    with using(plugin(diagnose=diagnose, before=before)):
        assert incidents(STOP)[0].cause == cause


@pytest.mark.parametrize("mistake", [{"name": "slow_jobs"}, {"name": "a b"}, {"before": "none"}])
def test_a_cause_whose_names_are_wrong_is_refused(mistake):
    with pytest.raises(BadPluginError), using(plugin(**mistake)):
        pass


@pytest.fixture
def folder(tmp_path):
    """With the example plugin as a file, one that raises, and one that does not load."""
    shutil.copy(ROOT / "examples/plugin/stallwatch_example.py", tmp_path / "good.py")
    (tmp_path / "bad.py").write_text(BROKEN)
    (tmp_path / "worse.py").write_text("import no_such_module")
    settings = 'plugins = ["worse.py", "bad.py", "good.py"]\n'
    (tmp_path / "stallwatch.toml").write_text(settings)
    (tmp_path / "shop.prom").write_text(crash_loop())
    return tmp_path


def crash_loop():
    return "".join(
        f'shop_workers_alive{{queue="mail"}} {5 if 600 <= t < 1500 and t % 120 < 60 else 8}'
        f" {1000 * (EPOCH + t)}\n"
        for t in range(0, HOUR, 30)
    )


def test_a_replay_gives_the_same_pages_and_totals_with_any_number_of_workers(folder):
    write(folder / "stop.jsonl", STOP)
    one, three = (
        stallwatch("replay", "shop.prom", "stop.jsonl", "--json", "--workers", n, cwd=folder)
        for n in (1, 3)
    )
    assert {m["cause"] for m in messages(one.stdout)} == {"crash_loop", "consumers_stopped"}
    assert (one.stdout, one.stderr) == (three.stdout, three.stderr)
    assert "plugin worse is left out" in one.stderr
    assert "times: KeyError at" in one.stderr
    assert "a secret" not in one.stderr


def test_tune_knows_a_plugins_cause_and_inspect_its_needs(folder):
    labels = "start,end,subject,cause\n2026-01-05 00:10,2026-01-05 00:25,mail,crash_loop"
    (folder / "labels.csv").write_text(labels)
    done = stallwatch("tune", "shop.prom", "--labels", "labels.csv", cwd=folder)
    assert "is not one of" not in done.stderr
    assert "plugin bad failed" in done.stderr
    assert b"[[subjects]]" not in done.stdout
    assert b"1 of 1" in done.stdout
    write(folder / "stop.jsonl", STOP)
    assert b"crash_loop" in stallwatch("inspect", "stop.jsonl", cwd=folder).stdout


def test_the_service_delivers_through_one_plugin_while_another_fails(folder, request):
    settings = folder / "stallwatch.toml"
    settings.write_text(f'{settings.read_text()}filter.except_causes = ["Crash_Loop"]\n{HURRIED}')
    with closing(Server()) as discord:
        places = ("--to", f"broken+{discord.url}/x", "--to", f"discord+{discord.url}/hook")
        service = Service(folder, "-", "--workers", "2", "--listen", "0", *places)
        request.addfinalizer(service.kill)
        service.start().says("Up to date")
        now = time.time()
        service.feed(busy_queue(now - 200, now, blocked_at=now - 20, name="@here_now"))
        wait_until(lambda: discord.taken, "a request", 60)
        service.says("refused message 0")
        service.says("plugin bad failed")
        assert service.metric('plugin_errors_total{plugin="bad"}') > 1
        assert service.metric('plugin_errors_total{plugin="worse"}') == 1
        service.stop()
    assert "Queue @here\\_now" in discord.taken[0]["content"]


def test_a_file_that_is_not_there_is_a_mistake_in_the_settings(tmp_path):
    (tmp_path / "stallwatch.toml").write_text('plugins = "mine.py"')
    assert "plugins: there is no file mine.py" in complaint("replay", "-", cwd=tmp_path)
