"""Ends or hands on each published incident that the dataflow no longer knows.

That happens when the state is lost, or when the run after a crash decides otherwise.
"""

from collections.abc import Collection
from datetime import UTC, datetime

from msgspec.structs import replace

from stallwatch.destinations.journal import Journal
from stallwatch.schemas.incident import Advice, Incident
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.policies import policy_for

PAUSES_TO_RELEARN = 4  # a source without history needs a few before it can show a fault again


class Reconciler:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._missed_since: dict[str, float] = {}

    def continued(self, messages: list[Incident]) -> list[Incident]:
        """A subject has one incident at a time, so a new one takes over an id that is open."""
        journal, heirs = self._journal, self._journal.heirs() if messages else {}
        vacant: dict[Subject, Incident] | None = None
        renamed: list[Incident] = []
        for message in messages:
            if message.id not in heirs and not journal.latest(message.id):
                if vacant is None:
                    vacant = {each.subject: each for each in journal.still_open()}
                former = vacant.pop(message.subject, None)
                if former and not any(each.id == former.id for each in renamed):
                    journal.name_heir(message.id, former.id)
                    heirs[message.id] = former.id
            if former_id := heirs.get(message.id):
                began = found[1].started_at if (found := journal.latest(former_id)) else message.at
                message = replace(message, id=former_id, started_at=min(began, message.started_at))
            renamed.append(message)
        for message in renamed:
            if leader := heirs.get(str(message.facts.get("caused_by"))):
                message.facts["caused_by"] = leader
        return renamed

    def lost(self, held: Collection[str]) -> list[str]:
        """The ids that are open in public, and not among those that the dataflow holds."""
        lost = self._journal.open_ids() - {*held}
        heirs = self._journal.heirs() if lost else {}
        return sorted(lost - {heirs.get(each) for each in held})

    def endings(self, lost: list[str], clock: float, settings: Settings) -> list[Incident]:
        """For those that have been lost, without a break, for long enough to be found again."""
        self._missed_since = {each: self._missed_since.get(each, clock) for each in lost}
        endings = []
        for _, last in filter(None, map(self._journal.latest, lost)):
            policy = policy_for(last.subject, settings, last.labels)
            fair = PAUSES_TO_RELEARN * policy.pause + policy.resolve_after
            if clock >= max(self._missed_since[last.id], last.at.timestamp()) + fair:
                endings.append(_ending(last, clock, fair))
        return endings


def _ending(last: Incident, at: float, waited: float) -> Incident:
    return replace(
        last,
        seq=last.seq + 1,
        status="resolved",
        at=datetime.fromtimestamp(at, UTC),
        summary=(
            f"stallwatch lost track of {last.subject.name} in a restart, and has not found the "
            f"fault again in {duration(waited)}: closed as unconfirmed, not as recovered "
            f"({last.cause.replace('_', ' ')})."
        ),
        findings=[],
        facts={"resolution": "unconfirmed"},
        advice=Advice([], []),
    )
