"""Each queue's metrics, and what the dashboard and KEDA ask of them in a real Prometheus."""

import json
import re
import time
from urllib.parse import urlencode

import pytest
import yaml

from rigs.process import HOST, fetch, free_port, wait_until
from rigs.prometheus import prometheus
from stallwatch.service import queue_metrics as module
from stallwatch.testing import EPOCH, MINUTE, Load, job_events, simulate, sqs
from tests.conftest import required
from tests.docs.generate import ROOT
from tests.scenarios.harness import configured, incidents
from tests.support.product import HURRIED, Service, busy_queue
from tests.web.pages import watched

USUAL = Load(rate=1, workers=8, service=4)
CALM = (75 * MINUTE, USUAL)
DASHBOARD = (ROOT / "deploy/grafana-dashboard.json").read_text()


def metrics(records, settings=None):
    current = watched(records, settings=settings).current(())
    families = module.queue_metrics(current, incidents(records, settings)[-1:])
    return {s.name.removeprefix("stallwatch_queue_"): s.value for f in families for s in f.samples}


@pytest.mark.parametrize("collected", [sqs, job_events])
def test_a_calm_queue_needs_twice_the_workers_that_it_keeps_busy(collected):
    found = metrics(collected(simulate(CALM)))
    assert 6 <= found["workers_needed"] <= 11
    assert found["usual_least_arrivals_per_second"] == pytest.approx(1, rel=0.1)
    assert (found["open_incidents"], found["wait_limit_seconds"]) == (0, 300)
    assert found["wait_seconds"] < 10


def test_an_overload_has_its_utilization_and_no_drain_time_until_it_ends():
    surge = (15 * MINUTE, USUAL.but(rate=3))
    found = metrics(job_events(simulate(CALM, surge)))
    assert found["utilization"] == pytest.approx(3 * 4 / 8, rel=0.2)
    assert found["workers_needed"] == pytest.approx(2 * 3 * 4, rel=0.2)
    assert (found["incident"], "drain_seconds" in found) == (1, False)
    found = metrics(
        job_events(simulate(CALM, surge, (5 * MINUTE, USUAL))), configured(max_workers=9)
    )
    assert found["drain_seconds"] == pytest.approx(found["waiting"] / (8 / 4 - 1), rel=0.35)
    assert found["workers_needed"] == 9


def test_stopped_workers_are_needed_at_their_usual_speed():
    found = metrics(sqs(simulate(CALM, (10 * MINUTE, USUAL.but(workers=0)))))
    assert found["workers_needed"] == pytest.approx(4 * (1 + 600 / 300), rel=0.25)


def test_the_cap_keeps_queues_with_incidents_and_old_numbers_are_absent(monkeypatch):
    monkeypatch.setattr(module, "MOST_QUEUES", 1)
    records = sqs(simulate((20 * MINUTE, USUAL), (9 * MINUTE, USUAL.but(workers=0))), "z")
    records += sqs(simulate((29 * MINUTE, USUAL)), "a")
    families = list(module.queue_metrics(watched(records).current(()), incidents(records)))
    *samples, left_out = (sample for family in families for sample in family.samples)
    assert ({sample.labels["queue"] for sample in samples}, left_out.value) == ({"z"}, 1)
    assert watched(records, now=EPOCH + 90 * MINUTE).current(()) == {}


def test_every_query_has_an_answer_from_prometheus(tmp_path, request):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    service = Service(tmp_path, "-", "--listen", str(port := free_port()))
    request.addfinalizer(service.kill)
    service.start().says("Up to date")
    now = time.time()
    service.feed([*busy_queue(now - 200, now + 1), *busy_queue(now - 200, now, now - 20, "stuck")])
    service.publishes("workers_stuck", "opened")
    (trigger,) = yaml.safe_load((ROOT / "deploy/keda.yaml").read_text())["spec"]["triggers"]
    panels = json.loads(DASHBOARD)["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    with required(prometheus(scrape=[f"http://{HOST}:{port}/metrics"])) as server:

        def ask(query):
            terms = urlencode({"query": re.sub(r"\$\w+", ".*", query)})
            return json.loads(fetch(f"{server.url}/api/v1/query?{terms}"))["data"]["result"]

        wait_until(lambda: ask("stallwatch_queue_incident"), "a scrape")
        unanswered = [query for query in queries if not ask(query)]
        assert len(ask(trigger["metadata"]["query"])) == 1
    # Job events count no workers, and a usual range takes half an hour.
    assert [re.findall(r"stallwatch_queue_(\w+)", query)[0] for query in unanswered] == [
        "usual_least_arrivals_per_second",
        "usual_most_arrivals_per_second",
        "utilization",
        "workers",
    ]


def test_the_dashboard_shows_every_metric_and_no_other():
    shown = set(re.findall(r"stallwatch_queue_(\w+)", DASHBOARD))
    assert shown == {*module.GAUGES, "open_incidents", "incident"}
