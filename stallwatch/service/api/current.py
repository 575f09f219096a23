"""Published incidents, with the numbers that the dataflow has now."""

from msgspec.structs import replace

from stallwatch.intake.actions import ActionLog
from stallwatch.schemas.incident import ACKNOWLEDGED_BY, Current, Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Peak, Subject


class CurrentIncidents:
    """It goes by subject, since the id that was published may be the partner's."""

    def __init__(self, log: ActionLog) -> None:
        self._log = log
        self._latest: dict[Subject, Current] = {}

    def take(self, batch: MicroBatch[Incident], published: list[Incident]) -> None:
        by_id = {each.message.id: each for each in batch.current}
        for message in published:
            if message.status == "resolved":
                before = self._latest.pop(message.subject, None)
                if last := by_id.pop(message.id, before):
                    self._log.keep_peaks(message.id, last.peaks)
        self._latest |= {each.message.subject: each for each in by_id.values()}

    def peaks(self, message: Incident) -> tuple[Peak, ...]:
        current = self._latest.get(message.subject) if message.status != "resolved" else None
        return current.peaks if current else self._log.peaks(message.id)

    def fresh(self, message: Incident) -> Incident:
        current = self._latest.get(message.subject)
        return refreshed(message, current.message) if current else message

    def shown(self, messages: list[Incident]) -> list[Incident]:
        """Also with each acknowledgement that has yet to pass through the dataflow."""
        acks = {each.incident: each for each in self._log.standing("ack", "normal")}
        shown = []
        for message in map(self.fresh, messages):
            ack = acks.get(message.id) if message.status != "resolved" else None
            is_due = ack is not None and message.at.timestamp() < self._log.arrival(ack)
            facts = message.facts | {ACKNOWLEDGED_BY: ack.by} if ack and is_due else message.facts
            shown.append(replace(message, facts=facts))
        return shown


def refreshed(message: Incident, now: Incident) -> Incident:
    """What names the message, or an alert in Alertmanager, stays as it was published."""
    if message.status == "resolved" or now.cause != message.cause or now.at < message.at:
        return message
    facts = now.facts | {k: v for k, v in message.facts.items() if k == "caused_by"}
    return replace(
        message,
        at=now.at,
        summary=now.summary,
        findings=now.findings,
        facts=facts,
        advice=now.advice,
    )
