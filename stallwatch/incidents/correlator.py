"""Turns the reports of all shards into incidents, cluster by cluster."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from math import ceil, inf

from msgspec import Struct

from stallwatch.incidents.manager import IncidentManager
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards import migration, snapshot
from stallwatch.shards.guard import Guard
from stallwatch.shards.policies import policy_for


class State(Struct):
    managers: dict[str, IncidentManager] = {}  # by cluster
    publishing: bool = False
    labels: dict[Subject, dict[str, str]] = {}  # the latest, by which policies may match


def merge_snapshots(snapshots: Iterable[bytes]) -> bytes:
    """Version 1 had four correlators, each with its own clusters."""
    merged = State()
    for saved in snapshots:
        state = snapshot.load(saved, State, migration.correlator)
        merged.managers |= state.managers
        merged.publishing |= state.publishing
    return snapshot.save(merged)


class Correlator:
    def __init__(
        self, settings: Settings, saved: bytes | None = None, publish_from: float = -inf
    ) -> None:
        """Until `publish_from` it only catches up; it then opens what is still open."""
        self.state = snapshot.load(saved, State, migration.correlator) if saved else State()
        self.state.publishing |= publish_from == -inf
        tick = settings.time.tick
        self._first_tick = -inf if self.state.publishing else ceil(publish_from / tick) * tick
        self.guard = Guard()
        self.judge_by(settings)

    def judge_by(self, settings: Settings) -> None:
        labels = self.state.labels
        self._policies = lru_cache(maxsize=2**16)(
            lambda subject: policy_for(subject, settings, labels.get(subject, {}))
        )

    def held(self) -> dict[str, Subject]:
        managers = self.state.managers.values()
        return {
            each.id: each.subject for manager in managers for each in manager.incidents.values()
        }

    def snapshot(self) -> bytes:
        return snapshot.save(self.state)

    def advance(
        self, ticks: list[tuple[float, list[Report]]], clock: float
    ) -> list[tuple[float, list[Incident]]]:
        if not self.state.publishing and self._first_tick <= clock:
            ticks = sorted(({self._first_tick: []} | dict(ticks)).items())
        return [(end, messages) for end, reports in ticks if (messages := self._tick(end, reports))]

    def _tick(self, now: float, reports: list[Report]) -> list[Incident]:
        state, excuse, messages = self.state, self.guard.excuse, []
        for report in reports:
            if report.labels != state.labels.get(report.subject, {}):
                state.labels[report.subject] = report.labels
                self._policies.cache_clear()
        reports = sorted(reports, key=lambda report: (report.subject.cluster, report.subject))
        for name, own in groupby(reports, key=lambda report: report.subject.cluster):
            manager = state.managers.setdefault(name, IncidentManager())
            messages += manager.step(now, list(own), self._policies, state.publishing, excuse)
            if not any(manager.reports.values()):
                del state.managers[name]
        for report in reports:
            if report.gone and report.subject in state.labels:
                del state.labels[report.subject]
                self._policies.cache_clear()
        if not state.publishing and now >= self._first_tick:
            state.publishing = True
            for manager in state.managers.values():
                messages += manager.news(
                    now, list(manager.incidents), self._policies, set(), excuse
                )
        return messages
