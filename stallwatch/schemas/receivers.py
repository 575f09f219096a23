"""Settings for the receivers that tell people, and the mutes that hold them back."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct

from stallwatch.schemas.incident import SEVERITIES, Cause, Incident, Severity
from stallwatch.schemas.records import Subject, matches


class Filter(Struct, frozen=True, forbid_unknown_fields=True):
    severity: Severity | None = None
    """The least that is sent. Unset, `critical` for PagerDuty and otherwise `warning`."""
    causes: tuple[str, ...] = ()
    """Only these causes."""
    except_causes: tuple[str, ...] = ()
    """Never these causes."""
    labels: dict[str, str] = {}
    """Globs, all of which an incident's labels must match."""

    def passes(self, message: Incident) -> bool:
        if SEVERITIES.index(message.severity) < SEVERITIES.index(self.severity or "warning"):
            return False
        if message.cause in self.except_causes:
            return False
        # Whoever relies on us for some incidents must hear when we cannot find them.
        return message.cause == Cause.MONITOR_BLIND or (
            (not self.causes or message.cause in self.causes)
            and all(fnmatchcase(message.labels.get(k, ""), glob) for k, glob in self.labels.items())
        )


class Receiver(Filter, frozen=True, kw_only=True):
    """One [receivers.NAME] table."""

    url: str
    """As for `--to`."""
    secret: str | None = None
    """PagerDuty's routing key, Slack's bot token, or a webhook's signing secrets, with
    spaces between."""
    channel: str | None = None
    """For Slack with a bot token, which keeps one thread for each incident."""
    headers: dict[str, str] = {}
    """Further HTTP headers."""
    ca_file: str | None = None
    """The CA to trust."""
    per_minute: Annotated[float, Meta(ge=1)] | None = None
    """The most requests in a minute. Unset, just under the service's own limit. Lower it if other
    senders share the key or channel."""


class Silence(Struct, frozen=True, kw_only=True):
    """What `stallwatch mute` stores. The three parts of the subject are globs."""

    version: Literal[1] = 1
    subject: Subject
    until: Annotated[datetime, Meta(tz=True)]
    reason: str
    by: str
    at: Annotated[datetime, Meta(tz=True)] = datetime.fromtimestamp(0, UTC)
    """When it was last changed. The copies of a pair keep the later."""

    def covers(self, subject: Subject) -> bool:
        return matches(self.subject, subject)
