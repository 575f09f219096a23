"""A plugin with one of each: a cause, a receiver and a table of metric names."""

import json
from itertools import pairwise

from stallwatch.plugin import (
    CauseSpec,
    Chart,
    Family,
    MetricRow,
    Need,
    Notice,
    Plugin,
    ReceiverKind,
    Request,
    Symptom,
    Verdict,
    duration,
)

WINDOW = 600  # seconds
TOO_MANY = 3  # one restart is a deploy, and two may be its rollback


class WorkersRestarting(Symptom):
    detector = "workers_restarting"
    fewest: float


def restarts(queue):
    """The times at which workers that had gone came back."""
    steps = [step for step in queue.last(WINDOW) if step.workers is not None]
    times, fell = [], False
    for before, step in pairwise(steps):
        if fell and step.workers > before.workers:
            times.append(step.end)
        if step.workers != before.workers:
            fell = step.workers < before.workers
    return times


def detect(queue, policy):
    if queue.now.workers is None or len(times := restarts(queue)) < TOO_MANY:
        return None
    return WorkersRestarting(
        text=f"Workers have restarted {len(times)} times in {duration(queue.now.end - times[0])}.",
        since=times[0],
        value=len(times),
        fewest=min(step.workers for step in queue.last(WINDOW) if step.workers is not None),
    )


def diagnose(case):
    found = case.symptom(WorkersRestarting)
    if found is None:
        return None
    return Verdict(
        severity="critical" if found.fewest == 0 else "warning",
        since=found.since,
        summary=f"Queue {case.name} has workers in a crash loop. {found.text}",
        do=["Read the last lines that a worker logs before it exits."],
        avoid=["Adding workers: they will crash too."],
        facts={"fewest_workers": found.fewest},
    )


def readings(queue, policy):
    return {
        "restarts": None if queue.now.workers is None else len(restarts(queue)),
        "most": TOO_MANY,
    }


CRASH_LOOP = CauseSpec(
    name="crash_loop",
    family=Family.QUEUE,
    detectors=(detect,),
    diagnose=diagnose,
    before="under_capacity",  # the backlog that follows is only its effect
    needs=(Need(("workers",), "a count of workers"),),
    charts=(
        Chart(
            "Restarts in 10 minutes",
            "count",
            {"restarts": "Restarts"},
            limit={"most": "Too many"},
            read=readings,
        ),
        "workers",
    ),
    runbook="Workers keep exiting and being started again. The kill may be for lack of memory.",
)


def to_discord(notice: Notice) -> Request:
    message = notice.message
    text = f"[{message.status}, {message.severity}] {message.summary}"
    # Names and errors are users' text: they must not become markup, or mention anyone.
    plain = "".join(f"\\{c}" if c in "\\*_~`|<>[]#" else c for c in text[:1000])
    return Request(json.dumps({"content": plain, "allowed_mentions": {"parse": []}}).encode())


# What an in-house queue might export.
METRICS = [
    MetricRow("shop_jobs_ready", system="shop", signal="waiting"),
    MetricRow("shop_jobs_done_total", system="shop", signal="succeeded_total"),
    MetricRow("shop_workers_alive", system="shop", signal="workers"),
]

PLUGIN = Plugin(
    causes=[CRASH_LOOP],
    receivers={"discord": ReceiverKind(to_discord, per_minute=25)},
    metrics=METRICS,
)
