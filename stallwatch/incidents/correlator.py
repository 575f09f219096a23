"""Turns the reports of all shards into incidents, cluster by cluster."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from math import ceil, inf

from msgspec import Struct, field

from stallwatch.incidents.actions import StandingActions
from stallwatch.incidents.manager import IncidentManager
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Current, Incident, page_url
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards import migration, snapshot
from stallwatch.shards.guard import Guard
from stallwatch.shards.policies import policy_for
from stallwatch.shards.shard import ROUNDING


class State(Struct):
    managers: dict[str, IncidentManager] = {}  # by cluster
    publishing: bool = False
    labels: dict[Subject, dict[str, str]] = {}  # the latest, by which policies may match
    actions: StandingActions = field(default_factory=StandingActions)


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
        tick = self._tick_length = settings.time.tick
        self._first_tick = -inf if self.state.publishing else ceil(publish_from / tick) * tick
        self.guard = Guard()
        self._ended: list[Current] = []
        self._shown_until = self._clock = -inf
        self.judge_by(settings)

    def judge_by(self, settings: Settings) -> None:
        labels, self._public_url = self.state.labels, settings.public_url
        self._policies = lru_cache(maxsize=2**16)(
            lambda subject: policy_for(subject, settings, labels.get(subject, {}))
        )

    def held(self) -> dict[str, Subject]:
        managers = self.state.managers.values()
        return {
            each.id: each.subject for manager in managers for each in manager.incidents.values()
        }

    def current(self) -> list[Current]:
        """The incidents that have been judged since the last call."""
        found, self._ended = self._ended, []
        for manager in self.state.managers.values():
            for each in manager.incidents.values():
                if each.said and each.judged > self._shown_until:
                    try:
                        found.append(manager.current(each, self._policies(each.subject)))
                    except Exception as error:
                        self.guard.excuse(each.subject, error)
        self._shown_until = self._clock
        return found

    def snapshot(self) -> bytes:
        return b"".join(self.snapshot_in_parts())

    def snapshot_in_parts(self) -> Iterator[bytes]:
        managers = self.state.managers
        encoded = map(snapshot.encode, managers.values())
        return snapshot.in_parts(self.state, [*managers], encoded)

    def advance(
        self, ticks: list[tuple[float, list[Report]]], clock: float
    ) -> list[tuple[float, list[Incident]]]:
        if not self.state.publishing and self._first_tick <= clock:
            ticks = sorted(({self._first_tick: []} | dict(ticks)).items())
        told = []
        for end, reports in ticks:
            told += self._follow_mutes(end - self._tick_length / 2)
            told.append((end, self._tick(end, reports)))
        told += self._follow_mutes(clock)
        self._clock = clock
        return [(end, messages) for end, messages in told if messages]

    def _follow_mutes(self, until: float) -> list[tuple[float, list[Incident]]]:
        """That a mute begins or ends is news, even in a tick with no report."""
        told, length = [], self._tick_length
        while (change := self.state.actions.next_change()) < inf:
            if (end := ceil(change / length) * length) > until:
                break
            told.append((end, self._tick(end, [])))
        return told

    def _act(self, now: float, reports: list[Report]) -> bool:
        """Whether anything has changed. Every shard passes each action on, and one copy counts."""
        standing = self.state.actions
        actions = {each.action.id: each.action for each in reports if each.action}
        for action in sorted(actions.values(), key=lambda each: (each.kind == "undo", each.ts)):
            standing.take(action)
            for manager in self.state.managers.values():
                for incident in manager.incidents.values():
                    incident.take(action)
        if is_due := standing.next_change() <= now + ROUNDING:
            standing.advance(now + ROUNDING)
        return is_due or bool(actions)

    def _tick(self, now: float, reports: list[Report]) -> list[Incident]:
        state, excuse, messages = self.state, self.guard.excuse, []
        if has_acted := self._act(now, reports):
            reports = [report for report in reports if not report.action]
        for report in reports:
            if report.labels != state.labels.get(report.subject, {}):
                state.labels[report.subject] = report.labels
                self._policies.cache_clear()
        reports = sorted(reports, key=lambda report: (report.subject.cluster, report.subject))
        for name, own in groupby(reports, key=lambda report: report.subject.cluster):
            manager = state.managers.setdefault(name, IncidentManager())
            messages += manager.step(
                now, list(own), self._policies, state.publishing, excuse, state.actions
            )
            self._ended += manager.ended
            manager.ended.clear()
            if not any(manager.reports.values()):
                del state.managers[name]
        for report in reports:
            if report.gone and report.subject in state.labels:
                del state.labels[report.subject]
                self._policies.cache_clear()
        if has_acted if state.publishing else now >= self._first_tick:
            state.publishing = True
            for manager in state.managers.values():
                manager.end_catching_up(now)
                messages += manager.news(
                    now, list(manager.incidents), self._policies, set(), excuse, state.actions
                )
        for message in messages if self._public_url else ():
            message.url = page_url(self._public_url or "", message.id)
        return messages
