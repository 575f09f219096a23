"""The live page in Firefox, on a service that reads Kafka and Redis."""

import json
import time

from confluent_kafka import Producer
from redis import Redis

from rigs.databases import redis
from rigs.firefox import firefox
from rigs.kafka import kafka_cluster
from rigs.process import HOST, free_port
from stallwatch.formats.native import encode
from tests.support.product import HURRIED, Service, busy_queue


def test_an_incident_is_charted_acknowledged_and_explained(start_rig, tmp_path, request):
    kafka, cache, browser = map(start_rig, (kafka_cluster(), redis(), firefox()))
    with Redis.from_url(cache.url) as sidekiq:
        sidekiq.sadd("queues", "mailers")
        sidekiq.lpush("queue:mailers", json.dumps({"class": "Mail", "enqueued_at": time.time()}))
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    topic, port = kafka.create_topic(), free_port()
    sources = f"kafka://{kafka.bootstrap}/{topic}", cache.url
    service = Service(tmp_path, *sources, "--listen", str(port))
    request.addfinalizer(service.kill)
    service.start().says("Up to date")
    producer, now = Producer({"bootstrap.servers": kafka.bootstrap}), time.time()
    for event in busy_queue(now - 200, now, blocked_at=now - 20):
        producer.produce(topic, encode(event))
    assert producer.flush(60) == 0
    service.publishes("workers_stuck", "opened")

    browser.call("/url", {"url": f"http://{HOST}:{port}/"})
    browser.find("//section[@data-key='Subjects']//a[starts-with(., 'mailers')]")
    browser.click("//a[.='workers_stuck']")
    browser.find("//figure//*[@class='line0'][string-length(@d) > 20]")
    browser.click("//button[.='Acknowledge']")
    browser.type("//input[@name='by']", "on call")
    browser.type("//input[@name='token']", (tmp_path / "state/token").read_text().strip())
    browser.click("//button[.='Log in']")
    browser.find("//span[.='Acknowledged by on call']")
    browser.click("//h1/a")
    browser.find("//section[@data-key='Why']//li[contains(., 'finished in')]")
    service.wait_for(lambda: b'"acknowledged_by":"on call"' in service.alerts, "the update")
