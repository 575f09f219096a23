"""Read brokers through Jolokia, and lay the answers out as Telegraf's Jolokia input does."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator

from lab.testbed import CLUSTER, SCRAPE, Testbed
from rigs.process import fetch

# The MBeans of each measurement. `name` prefixes a field, and `request` becomes a tag.
MEASUREMENTS = {
    "kafka.controller:name=*,type=*": "kafka_controller",
    "kafka.server:name=*,type=ReplicaManager": "kafka_replica_manager",
    "kafka.server:name=*,type=BrokerTopicMetrics": "kafka_topics",
    "kafka.network:name=*,request=Produce,type=RequestMetrics": "kafka_request",
}
KEPT_ATTRIBUTES = ("Value", "Count", "OneMinuteRate", "Mean", "99thPercentile")


def watch_with_jolokia(testbed: Testbed, broker: str, url: str) -> None:
    request = json.dumps([{"type": "read", "mbean": mbean} for mbean in MEASUREMENTS]).encode()

    def once() -> None:
        ts = time.time()
        try:
            answers = json.loads(fetch(url, request))
        except OSError:
            return  # Telegraf, too, writes nothing for an agent that does not answer
        testbed.capture("jolokia.jsonl", ts=ts, broker=broker, answers=answers)

    testbed.every(SCRAPE, once)


def telegraf_lines(capture: dict) -> Iterator[dict]:
    agent = {"cluster": CLUSTER, "jolokia_agent_url": f"http://{capture['broker']}:8778/jolokia"}
    for measurement, answer in zip(MEASUREMENTS.values(), capture["answers"], strict=True):
        by_request: dict[str, dict[str, float]] = defaultdict(dict)
        for mbean, attributes in answer.get("value", {}).items():
            keys = dict(part.split("=") for part in mbean.partition(":")[2].split(","))
            by_request[keys.get("request", "")] |= {
                f"{keys['name']}.{attribute}": value
                for attribute, value in attributes.items()
                if attribute in KEPT_ATTRIBUTES
            }
        for request, fields in by_request.items():
            tags = agent | ({"request": request} if request else {})
            ts = int(capture["ts"])
            yield {"fields": fields, "name": measurement, "tags": tags, "timestamp": ts}
