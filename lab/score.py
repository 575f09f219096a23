"""Every monitor's pages on every recording, as the two tables of docs/lab.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf

from lab import judge
from lab.labels import Label, epoch, read_label
from lab.peers import burrow_pages, in_prometheus
from lab.recording import Recording, recordings
from lab.rule_sets import AWESOME, GRAFANA, STRIMZI
from stallwatch.schemas.incident import Advice, Cause, Incident
from stallwatch.schemas.records import Subject
from stallwatch.tuning.score import Label as KnownFault
from stallwatch.tuning.score import Score, score

OURS = "stallwatch"
ANYTHING = Subject("", "", "")
RULE_SETS = {"Strimzi": STRIMZI, "Grafana": GRAFANA, "Awesome": AWESOME}
BURROW = {"Burrow WARN": ("WARN", "ERR"), "Burrow ERR": ("ERR",)}
# A peer is scored only on the systems that it is meant for.
PEERS = {
    "Kafka brokers": ("Strimzi", "Grafana"),
    "Consumer groups": (*RULE_SETS, *BURROW),
    "Sidekiq": ("Awesome",),
    "Job table, Jolokia": (),
    "RabbitMQ, Celery, RQ, BullMQ": (),
}
JOB_TABLES = ("table", "pg_boss", "procrastinate")
TASK_QUEUES = ("rabbitmq", "celery", "rq", "bullmq")


def family_of(recording: Recording) -> str:
    if recording.burrow.exists():
        return "Consumer groups"
    if recording.name.startswith(JOB_TABLES) or recording.name.endswith("jolokia"):
        return "Job table, Jolokia"
    if recording.name.startswith(TASK_QUEUES):
        return "RabbitMQ, Celery, RQ, BullMQ"
    return "Sidekiq" if recording.name.startswith("sidekiq") else "Kafka brokers"


@dataclass
class Result:
    name: str
    family: str
    label: Label | None
    pages: dict[str, list[float]]
    mismatches: list[str]

    def score(self, monitor: str) -> Score:
        """The peers' pages state only a time, so any from the fault's start onward is for it."""
        faults = [KnownFault(epoch(self.label.start), inf, ANYTHING.name)] if self.label else []
        return score(faults, (m for page in enumerate(self.pages[monitor]) for m in _bare(*page)))

    def cell(self, monitor: str) -> str:
        if monitor not in self.pages:
            return ""
        result = self.score(monitor)
        repeats, false = result.repeats, len(result.false_pages)
        parts = [f"{delay:.0f} s" for delay in result.delays] + ["missed"] * len(result.missed)
        parts += [f"{repeats + 1} pages"] * (repeats > 0) + [f"{false} false"] * (false > 0)
        return ", ".join(parts) or "quiet"


def measure(recording: Recording) -> Result:
    label, family = read_label(recording.labels), family_of(recording)
    messages = judge.replay(recording)
    pages = {OURS: [epoch(page["at"]) for page in judge.pages(messages)]}
    if rule_sets := [peer for peer in PEERS[family] if peer in RULE_SETS]:
        with in_prometheus(recording) as server:
            pages |= {peer: server.pages(RULE_SETS[peer]) for peer in rule_sets}
    if recording.burrow.exists():
        pages |= {peer: burrow_pages(recording, paging) for peer, paging in BURROW.items()}
    return Result(recording.name, family, label, pages, judge.mismatches(label, messages))


def _bare(number: int, time: float) -> Iterator[Incident]:
    """An incident that pages and resolves in one instant."""
    at = datetime.fromtimestamp(time, UTC)
    for seq, status in enumerate(("opened", "resolved")):
        yield Incident(
            schema=1, id=str(number), seq=seq, status=status, at=at, started_at=at,
            severity="warning", cause=Cause.SOURCE_SILENT, subject=ANYTHING, summary="",
            findings=[], facts={}, advice=Advice([], []), labels={},
        )  # fmt: skip


def _totals(results: list[Result], monitor: str) -> Sequence[object]:
    scores = [result.score(monitor) for result in results]
    total = Score(
        [fault for each in scores for fault in each.faults],
        [page for each in scores for page in each.false_pages],
    )
    return (
        f"{len(total.caught)} of {len(total.faults)}",
        len(total.false_pages),
        f"{total.pages_per_fault:.1f}" if total.caught else "",
        f"{total.median_delay:.0f} s" if total.caught else "",
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(map(str, row))} |"
    yield ""


def report() -> Iterator[str]:
    results = [measure(recording) for recording in recordings()]
    yield from _table(
        ("Recordings", "Monitor", "Caught", "False pages", "Pages per fault", "Median delay"),
        [
            (family, monitor, *_totals([r for r in results if r.family == family], monitor))
            for family, peers in PEERS.items()
            for monitor in (OURS, *peers)
        ],
    )
    monitors = (OURS, *RULE_SETS, *BURROW)
    yield from _table(
        ("Recording", "Cause", *monitors),
        [
            (f"`{r.name}`", f"`{r.label.cause}`" if r.label else "harmless", *map(r.cell, monitors))
            for r in results
        ],
    )
    wrong = [result for result in results if result.mismatches]
    yield f"stallwatch matches {len(results) - len(wrong)} of {len(results)} recordings' labels."
    yield from (f"- `{result.name}`: {'; '.join(result.mismatches)}" for result in wrong)
