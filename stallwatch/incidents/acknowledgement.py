"""What an incident's last message said, and whether it is worse than a person has accepted."""

from msgspec import Struct

from stallwatch.schemas.incident import SEVERITIES, STOPS, Severity

MUCH_WORSE = 4


class Said(Struct):
    """What the last message held, of the things whose change is news."""

    at: float
    cause: str
    severity: Severity
    culprit: str
    size: float
    affected: int
    caused_by: str
    actions: tuple[str, ...] = ()  # the ids of those that it tells of

    @property
    def gist(self) -> tuple[str, ...]:
        return self.cause, self.severity, self.culprit, self.caused_by, *self.actions


class Acknowledgement(Struct):
    action: str
    by: str
    accepted: Said | None = None  # how things stood then

    def holds(self, now: Said) -> bool:
        then = self.accepted or now
        is_worse = (
            SEVERITIES.index(now.severity) > SEVERITIES.index(then.severity)
            or now.affected > then.affected
            or (now.cause in STOPS and then.cause not in STOPS)
            or (now.cause == then.cause and now.size >= MUCH_WORSE * then.size > 0)
        )
        # Each cause has its own unit of size.
        self.accepted = then if now.cause == then.cause and then.size else now
        return not is_worse
