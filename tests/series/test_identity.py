"""Which series are one subject, what it is called, and whose it is."""

from datetime import UTC, datetime

import pytest

from stallwatch.destinations.mutes import muting
from stallwatch.formats.native import encode
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.settings import Override, Settings
from stallwatch.testing import MINUTE, Subject, pages
from tests.formats.reading import Read
from tests.series.exporters import (
    FAULT,
    MENDED,
    STALLS,
    TIMES,
    Line,
    counters,
    evidence,
    gauges,
    is_well,
    one_page,
    partition,
    recovered,
    scrape,
    sidekiq,
    told,
)

SHOP = Subject("sidekiq", "default (from shop:80)", "default")


def two_apps(shop, blog, left=(0, 0, 1, 3)):
    """Each of those gives an application's labels at a time."""
    small, large, lines = Line(60), Line(600, 2, left), []
    for now in TIMES:
        lines += sidekiq(now, small.step(now, is_well(now)), **shop(now))
        lines += sidekiq(now, large.step(now), **blog(now))
    return lines


def by_instance(left=(0, 0, 1, 3)):
    return two_apps(lambda _: {"instance": "shop:80"}, lambda _: {"instance": "blog:80"}, left)


def is_muted(message, *globs):
    until = datetime(2100, 1, 1, tzinfo=UTC)
    return muting([Silence(subject=Subject(*globs), until=until, reason="", by="")], message)


@pytest.mark.parametrize("left", [[0], (0, 0, 1, 3), range(200, 300)])
def test_two_applications_are_split_by_instance(left):
    messages = told(by_instance(left))
    page = one_page(messages, STALLS, within=4 * MINUTE)
    assert page.subject == SHOP
    assert "judged apart" in evidence(page)
    assert recovered(messages)


def test_policies_and_mutes_match_the_parts():
    values = {"labels": {"team": "web"}}
    settings = Settings(subjects=(Override("default", "sidekiq", "default", values),))
    page = one_page(told(by_instance(), settings), STALLS)
    assert page.labels == {"team": "web"}
    assert is_muted(page, "sidekiq", "default", "default")
    assert not is_muted(page, "sidekiq", "default (from blog:80)", "default")


@pytest.mark.parametrize("naming", ["job", "pod", "address"])
@pytest.mark.parametrize("deploy", [MENDED - 5 * MINUTE, MENDED + 20 * MINUTE])
def test_a_deploy_after_the_split_pages_nobody(naming, deploy):
    def labels(app, number):
        def at(now):
            address = f"10.0.{int(now >= deploy)}.{number}:80"
            pod = f"{app}-{int(now >= deploy)}"
            own = {"job": {"job": app, "instance": address}, "pod": {"instance": pod}}
            return own.get(naming, {"instance": address})

        return at

    messages = told(two_apps(labels("shop", 1), labels("blog", 2)))
    one_page(messages, STALLS)
    assert recovered(messages)


def test_many_reporters_of_one_queue_stay_one():
    """They are read at different moments, one is cached, and one is scraped twice."""
    line, lines = Line(40), []
    for now in range(0, TIMES.stop, 10):
        line.step(now, is_well(now))
        if now % 60 == 0:
            cached = line.waiting, line.age
        if now % 30 == 0:
            lines += sidekiq(now, line, instance="a", job="pods")
        elif now % 30 == 10:
            lines += sidekiq(now, line, instance="a", job="services")
            lines += gauges(now, *cached, instance="b")
        else:
            lines += gauges(now, 0, 0, instance="not-the-leader")
    page = one_page(told(lines), STALLS)
    assert page.subject == Subject("sidekiq", "default", "default")
    (stall,) = (each for each in page.findings if each.detector == "zero_throughput")
    assert stall.expected < 1.5 * 4 * (page.at - page.started_at).seconds


def test_a_group_of_one_name_in_two_clusters():
    here, there, lines = Line(200), Line(900, seed=7), []
    for now in TIMES:
        lines += partition(now, 0, here.step(now, is_well(now)).arrived, here.done, job="a")
        lines += partition(now, 0, there.step(now).arrived, there.done, job="b")
    messages = told(lines)
    assert one_page(messages, STALLS).subject.cluster == "default (from a)"
    assert recovered(messages)


def controllers(active_at, jobs):
    return [
        each
        for now in TIMES
        for node, job in jobs
        for each in scrape(
            now,
            {"job": job, "instance": node},
            kafka_controller_kafkacontroller_activecontrollercount=int(node in active_at(now)),
        )
    ]


TWO_JOBS = [(f"{job}{n}", job) for job in "ab" for n in range(3)]


def test_two_kafka_clusters_are_split_by_job_and_each_is_judged():
    lines = controllers(lambda now: ("a0", "b1") if is_well(now) else ("a0",), TWO_JOBS)
    assert one_page(told(lines), {"no_controller"}).subject.name == "default (from b)"


def test_a_split_brain_across_two_jobs_still_pages():
    lines = controllers(lambda now: ("a0",) if is_well(now) else ("a0", "b1"), TWO_JOBS)
    one_page(told(lines), {"split_controller"})


def test_one_cluster_that_two_jobs_scrape_has_one_controller():
    assert not told(controllers(lambda _: ("n0",), [(f"n{n}", j) for j in "ab" for n in range(3)]))


def celery_on_rabbitmq(vhost="/", events=True, celery_from=0):
    line, lines = Line(60), []
    for now in TIMES:
        line.step(now, is_well(now))
        lines += scrape(
            now,
            {"queue": "mail", "vhost": vhost, "instance": "rabbit"},
            rabbitmq_queue_messages_ready=line.waiting,
            rabbitmq_queue_consumers=int(is_well(now)),
            rabbitmq_queue_messages_published_total=line.arrived,
            rabbitmq_channel_messages_acked_total=line.done,
        )
        if now >= celery_from:
            labels = {"queue_name": "mail", "instance": "exporter"}
            lines += scrape(now, labels, celery_queue_length=line.waiting)
            labels |= {"name": "send", "hostname": "w1"}
            lines += scrape(now, labels, celery_task_succeeded_total=line.done * events)
    return lines


@pytest.mark.parametrize(
    "options", [{}, {"vhost": "shop"}, {"events": False}, {"celery_from": 900}]
)
def test_a_celery_queue_and_its_rabbitmq_queue_are_one(options):
    messages = told(celery_on_rabbitmq(**options))
    page = one_page(messages, {"consumers_stopped"})
    assert {message.subject for message in messages} == {Subject("celery", "default", "mail")}
    (stall,) = (each for each in page.findings if each.detector == "zero_throughput")
    assert stall.expected == pytest.approx(2 * (page.at - page.started_at).seconds, rel=0.2)
    assert recovered(messages)


def test_an_open_incident_on_the_rabbitmq_queue_keeps_its_id():
    messages = told(celery_on_rabbitmq(celery_from=FAULT + 5 * MINUTE))
    assert {message.id for message in messages} == {one_page(messages, STALLS).id}
    assert recovered(messages)


@pytest.mark.parametrize(("system", "name"), [("celery", "mail"), ("rabbitmq", "shop/mail")])
def test_a_policy_or_mute_may_name_either_system(system, name):
    settings = Settings(subjects=(Override(name, system, values={"pause": 600.0}),))
    messages = told(celery_on_rabbitmq("shop"), settings)
    assert is_muted(one_page(messages, STALLS, after=FAULT + 9 * MINUTE), system, "*", name)


def two_teams():
    lines, queues = [], {"pay": Line(60), "search": Line(60, 2)}
    for now in TIMES:
        for team, line in queues.items():
            line.step(now, is_well(now))
            place = {"queue": team, "cluster": team, "job": "pods"}
            exporter = {"team": "platform", "namespace": "watch", "instance": "x"}
            lines += gauges(now, line.waiting, line.age, **place, **exporter)
            if is_well(now):
                workers = {"team": team, "service": f"{team}-api", "instance": "w"}
                lines += counters(now, line.arrived, line.done, **place, **workers)
    return lines


def test_the_labels_of_the_workers_reach_the_incident_even_when_they_are_gone():
    messages = [each for each in told(two_teams()) if each.subject.name == "pay"]
    assert messages[0].severity != "info"
    for message in messages:
        assert message.labels == {"team": "pay", "service": "pay-api", "namespace": "watch"}


def test_a_policy_matches_labels():
    policy = Override(match_labels={"service": "search-*"}, values={"ignore": True})
    assert [p.subject.name for p in pages(told(two_teams(), Settings(subjects=(policy,))))] == [
        "pay"
    ]


def test_a_recording_keeps_the_labels():
    records = Read("\n".join(two_teams()[:40]), "metrics.prom").records
    assert Read(b"\n".join(map(encode, records)), "recording.jsonl").records == records
