"""The records that each kind of collector would give for a simulated queue."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from typing import Any

from stallwatch.schemas.records import ALL_QUEUES, Form, JobEvent, Sample, Series, Subject
from stallwatch.testing.simulation import Events, Run

EPOCH = 1_767_571_200  # a Monday, at midnight UTC


def sample(
    subject: Subject,
    at: float,
    signal: str,
    value: float,
    form: Form = Form.LEVEL,
    instance: str = "",
    **labels: str,
) -> Sample:
    """`at` is in seconds from EPOCH."""
    series = Series(subject, signal, form, instance, tuple(sorted(labels.items())))
    return Sample(EPOCH + at, series, float(value))


def total(events: Events, *names: str) -> int:
    return sum(amount for (event, _), amount in events.items() if event in names)


def sqs(
    run: Run,
    name: str = "mail",
    interval: int = 60,
    without: Container[str] = (),
    scale: float = 1,
    dead_letters: str | None = None,
) -> list[Sample]:
    """As CloudWatch reports it. `scale` makes each job a batch of messages."""
    queue, records = Subject("sqs", "acct/eu", name), []
    for end, events, state in run.every(interval):
        counts = {
            "arrived": total(events, "queued"),
            "started": total(events, "started"),
            "succeeded": total(events, "succeeded"),
        }
        levels = {"waiting": state["waiting"], "running": state["running"] + state["retrying"]}
        records += [sample(queue, end, s, n * scale, Form.COUNT) for s, n in counts.items()]
        records += [sample(queue, end, s, n * scale) for s, n in levels.items()]
        records.append(sample(queue, end, "oldest_age", state["oldest_age"]))
        if dead_letters:
            pile = Subject("sqs", "acct/eu", dead_letters)
            records.append(sample(pile, end, "waiting", state["dead"] * scale))
    return [record for record in records if record.series.signal not in without]


def sidekiq(
    runs: Mapping[str, Run], interval: int = 30, without: Container[str] = (), by_queue: bool = True
) -> list[Sample]:
    """Counters by queue and class, or, from Redis alone, only for all queues together."""
    everything, records = Subject("sidekiq", "prod", ALL_QUEUES), []
    shared = defaultdict[int, Counter[str]](Counter)
    for name, run in runs.items():
        queue, totals = Subject("sidekiq", "prod", name), Events()
        for end, events, state in run.every(interval):
            records += [sample(queue, end, s, state[s]) for s in ("waiting", "oldest_age")]
            totals.update(events)
            shared[end].update({s: state[s] for s in ("running", "retrying", "dead")})
            shared[end]["finished"] += total(totals, "succeeded", "failed", "dead")
            shared[end]["failed"] += total(totals, "failed", "dead")
            for kind in sorted({kind for _, kind in totals}) if by_queue else ():
                failed = totals["failed", kind] + totals["dead", kind]
                for signal, value in {
                    "arrived": totals["queued", kind],
                    "finished": totals["succeeded", kind] + failed,
                    "failed": failed,
                    "work_seconds": totals["seconds", kind],
                }.items():
                    records.append(sample(queue, end, signal, value, Form.TOTAL, "pod", kind=kind))
    for end, values in shared.items():
        records += [sample(everything, end, s, values[s]) for s in ("running", "retrying", "dead")]
        for signal in () if by_queue else ("finished", "failed"):
            records.append(sample(everything, end, signal, values[signal], Form.TOTAL))
    return [record for record in records if record.series.signal not in without]


def job_events(run: Run, name: str = "default", without: Container[str] = ()) -> list[JobEvent]:
    """`without` names events, or the fields kind, worker and attempt."""
    queue, blank = Subject("jobs", "prod", name), {"kind": "", "worker": "", "attempt": 0}
    records = []
    for at, event, job, kind, worker, attempt, due in run.steps:
        fields: dict[str, Any] = {
            "kind": kind,
            "worker": "" if worker is None else f"w{worker}",
            "attempt": attempt,
        }
        fields |= {name: blank[name] for name in blank if name in without}
        error = "Timeout" if event in ("failed", "dead") else ""
        run_at = due and EPOCH + due
        if event not in without:
            records.append(
                JobEvent(
                    EPOCH + at, queue, f"{name}-{job}", event, **fields, error=error, run_at=run_at
                )
            )
    return records


def group(
    seconds: int,
    produce: Callable[[int], float],
    consume: Callable[[int, int], float],
    members: Callable[[int], float] = lambda t: 3,
    interval: int = 30,
    without: Container[str] = (),
    name: str = "ledger",
) -> list[Sample]:
    """Three partitions. `produce(t)` and `consume(t, partition)` are records a second in each."""
    subject, topics = (Subject("consumer_group", "prod", n) for n in (name, ALL_QUEUES))
    ends, commits, records = [5e6] * 3, [5e6] * 3, []
    for t in range(0, seconds, interval):
        records.append(sample(subject, t, "workers", members(t)))
        for p in range(3):
            commits[p] = min(
                ends[p] + produce(t) * (interval - 1), commits[p] + consume(t, p) * interval
            )
            ends[p] += produce(t) * interval
            where: dict[str, Any] = {"topic": "entries", "partition": str(p)}
            records.append(sample(topics, t, "end_offset", int(ends[p]), **where))
            records.append(sample(subject, t, "committed_offset", int(commits[p]), **where))
            records.append(sample(subject, t, "waiting", int(ends[p]) - int(commits[p]), **where))
    return [record for record in records if record.series.signal not in without]
