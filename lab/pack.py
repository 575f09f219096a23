"""From an experiment's raw captures to its committed recording."""

import json
import re
import shutil
from collections.abc import Iterator

from backports import zstd
from prometheus_client.parser import text_string_to_metric_families

from lab.jolokia import telegraf_lines
from lab.labels import stamp
from lab.recording import Recording, json_lines
from lab.testbed import CLUSTER, RAW

# Chosen by subject, not by what stallwatch makes of them, and the same for every experiment.
KEPT_FAMILIES = re.compile(
    r"activerecord_|celery_(?!.*_(bucket|created)$)|kafka_(log_logmanager_offlinelog|server_(replicamanager|delayedoperation)"
    r"|server_brokertopicmetrics_(bytes|(failed|total)(produce|fetch))"
    r"|controller_(controllerstats_unclean|\w+_(active|fenced|offline|newactive|timedout))"
    r"|network_requestmetrics_(requests_|totaltimems_count|(?!throttle)[a-z]+timems$))"
)
KEPT_QUANTILES = (None, "0.50", "0.99")

Line = tuple[float, dict]


def adapter_lines(scrape: dict) -> Iterator[Line]:
    """What Prometheus would pass on of one scrape through prometheus-kafka-adapter."""
    points = [("up", {}, int(scrape["text"] is not None))]
    points += [
        (sample.name, sample.labels, sample.value)
        for family in text_string_to_metric_families(scrape["text"] or "")
        for sample in family.samples
        if KEPT_FAMILIES.match(sample.name) and sample.labels.get("quantile") in KEPT_QUANTILES
    ]
    target = {"cluster": CLUSTER, "instance": scrape["instance"], "job": scrape["job"]}
    for name, labels, value in points:
        line = {"timestamp": stamp(scrape["ts"]), "name": name}
        line |= {"labels": {"__name__": name, **target, **labels}, "value": f"{value:.15g}"}
        yield scrape["ts"], line


def pack(name: str) -> None:
    raw, recording = RAW / name, Recording(name)
    jolokia = [
        (capture["ts"], line)
        for capture in json_lines(raw / "jolokia.jsonl")
        for line in telegraf_lines(capture)
    ]
    scrapes = [line for each in json_lines(raw / "scrapes.jsonl") for line in adapter_lines(each)]
    ours = [
        (line.get("arrived", line["ts"]), line)
        for file in ("source.jsonl.zst", "samples.jsonl")
        for line in json_lines(raw / file)
        if "ts" in line
    ]
    lines = sorted([*(jolokia or scrapes), *ours], key=lambda line: line[0])
    with zstd.open(recording.data, "wt", level=15) as out:
        out.writelines(json.dumps(line, separators=(",", ":")) + "\n" for _, line in lines)
    shutil.copy(raw / "labels.csv", recording.labels)
    if verdicts := list(json_lines(raw / "burrow.jsonl")):
        rows = "".join(f"{stamp(each['ts'])},{each['status']}\n" for each in verdicts)
        recording.burrow.write_text(f"ts,status\n{rows}")
