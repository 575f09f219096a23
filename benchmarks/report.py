"""What `replay --report` costs, and how large and quick the report of a week of 1,000 queues is.

    python -m benchmarks.report [FILE]

A few noisy SQS queues with faults go through both real stages, a sample a minute. Judging 1,000
would take most of an hour, so the recorder is shown each as many, at different volumes.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rigs.browser import chromium
from stallwatch.incidents.correlator import Correlator
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import DAY, MINUTE, Policy
from stallwatch.schemas.records import Form, Record, Sample, Series, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import Shard
from stallwatch.shards.subject_state import StepListener, SubjectState
from stallwatch.web.charts import CHARTS
from stallwatch.web.recorder import Recorder
from stallwatch.web.report import render
from stallwatch.web.summary import summarise

JUDGED, COPIES, START = 4, 250, 1_767_571_200
COUNTS = {name for c in CHARTS.values() if c.unit == "count" for name in c.lines | c.guides}


def minutes(days: int) -> Iterator[tuple[float, list[Record]]]:
    """Two of the queues stop once for 25 minutes, and one has nightly bursts."""
    dice, waiting = np.random.default_rng(1), [0] * JUDGED
    for minute in range(days * 1440):
        at, records = START + minute * MINUTE, []
        for n in range(JUDGED):
            rate = 300 * (1.5 + np.sin(minute / 1440 * 2 * np.pi + n))
            stopped = n < 2 and 0 <= minute - 700 - 5000 * n < 25
            arrived = dice.poisson(rate * (4 if n == 2 and minute % 1440 < 2 else 1))
            done = 0 if stopped else min(waiting[n] + arrived - dice.poisson(5), 1200)
            waiting[n] += arrived - done
            counts = {"arrived": arrived, "succeeded": done}
            counts["started"] = done + dice.poisson(done / 100)
            levels = {"waiting": waiting[n], "running": dice.poisson(done / 20)}
            levels["oldest_age"] = round(waiting[n] / rate * MINUTE + dice.exponential(3))
            subject = Subject("sqs", f"account-{n}", f"queue-{n}")
            for form, values in ((Form.COUNT, counts), (Form.LEVEL, levels)):
                records += [
                    Sample(at, Series(subject, s, form), float(v)) for s, v in values.items()
                ]
        yield at, records


def judge(ticks: Iterator[tuple[float, list[Record]]], tap: StepListener | None) -> list[Incident]:
    shard, correlator, messages = Shard(Settings(), None, tap), Correlator(Settings()), []
    for at, records in ticks:
        for _, told in correlator.advance(shard.advance([(at, records)], at), at):
            messages += told
    return messages


def cost() -> None:
    ticks, seconds = list(minutes(1)), []
    for tap in (None, Recorder().tap) * 2:
        began = time.process_time()
        judge(iter(ticks), tap)
        seconds.append(time.process_time() - began)
    print(f"Judging with the tap: {sum(seconds[1::2]) / sum(seconds[::2]):.2f} times the CPU")


def week(path: Path) -> None:
    recorder, copies = Recorder(), dict[Subject, list[Subject]]()

    def tap(state: SubjectState, policy: Policy) -> None:
        recorder.tap(state, policy)
        # A trace takes its lines from its first step, so the unknown readings are needed too.
        subject, (summary, latest) = state.subject, summarise(recorder.summaries, state, policy)
        if subject not in copies:
            copies[subject] = [
                replace(subject, name=f"q{n}-{subject.name}") for n in range(1, COPIES)
            ]
        counts = [(name, v) for name, v in latest.items() if v and name in COUNTS]
        for n, copy in enumerate(copies[subject], 2):
            scaled = latest | {name: value * n // 7 for name, value in counts}
            recorder.traces.add(copy, summary.at - 2 * MINUTE, summary.at, scaled)
        if subject.name == "queue-0" and summary.at - START in (DAY, 7 * DAY - MINUTE):
            print(f"Peak memory after day {round((summary.at - START) / DAY)}: {peak_mb()} MB")

    messages = judge(minutes(7), tap)
    for subject, others in copies.items():
        recorder.summaries |= {s: replace(recorder.summaries[subject], subject=s) for s in others}
    messages += [
        replace(message, subject=copy, id=f"{message.id}{n}")
        for message in messages
        for n, copy in enumerate(copies[message.subject])
    ]
    began = time.process_time()
    size = path.write_bytes(render(recorder, messages))
    print(f"{len(recorder.summaries):,} queues, {len({m.id for m in messages}):,} incidents")
    print(f"Written in {time.process_time() - began:.0f} s of CPU: {size / 1e6:.2f} MB")
    print(f"Peak memory after writing: {peak_mb()} MB")


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def browse(path: Path) -> None:
    with chromium() as browser:
        page = browser.new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        before = 0.0
        for name, act, shown in (
            ("Opening", lambda: page.goto(path.resolve().as_uri()), ".bar"),
            ("A search", lambda: page.get_by_placeholder("Find").fill("q77-queue-3"), "tr"),
            ("A week's charts", lambda: page.get_by_text("q77-queue-3").click(), "path"),
        ):
            act()
            page.wait_for_selector(shown, state="attached")
            metrics = session.send("Performance.getMetrics")["metrics"]
            busy = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
            print(f"{name}: {busy - before:.2f} s of the page's main thread")
            before = busy


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/week.html")
        cost()
        week(report)
        browse(report)
