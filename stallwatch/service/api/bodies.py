"""What the API takes and gives for actions."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from stallwatch.destinations.mutes import LONGEST
from stallwatch.incidents.habits import limits_words
from stallwatch.schemas.records import Action, ActionKind, Subject

Name = Annotated[str, Meta(min_length=1, max_length=1000)]
Words = Annotated[str, Meta(max_length=1000)]
Moment = Annotated[datetime, Meta(tz=True)]

_STILL_OPEN = (
    "It is still open, so it is acknowledged too, and the limits grow with it until it ends, gets "
    "worse or has lasted four times as long."
)


class Signed(Struct, kw_only=True, forbid_unknown_fields=True):
    """`by` is taken on trust, since all who act share one token."""

    by: Annotated[str, Meta(max_length=100)] = ""


class Ack(Signed, kw_only=True):
    note: Words = ""


class Normal(Ack, kw_only=True):
    dry_run: bool = False


class Missed(Ack, kw_only=True):
    """With no `end`, it lasted until now."""

    name: Name
    system: Words = ""
    cluster: Words = ""
    start: Moment
    end: Moment | None = None
    cause: Words = ""


class Globs(Signed, kw_only=True):
    system: Name = "*"
    cluster: Name = "*"


class Mute(Globs, kw_only=True):
    """`name`, `system` and `cluster` are globs. With no `start`, it begins now."""

    name: Name
    seconds: Annotated[float, Meta(ge=1, le=LONGEST)]
    reason: Annotated[str, Meta(pattern=r"\S", max_length=1000)]
    start: Moment | None = None
    maintenance: bool = False


class Marker(Globs, kw_only=True):
    """`name`, `system` and `cluster` are globs on the subjects that the deploy may affect."""

    version: Annotated[str, Meta(pattern=r"\S", max_length=200)]
    service: Annotated[str, Meta(max_length=200)] = ""
    name: Name = "*"
    at: Moment | None = None
    note: Words = ""


class Taken(Struct, omit_defaults=True):
    """An action. `effect` says what teaching changes."""

    id: str
    kind: ActionKind
    at: datetime
    by: str
    subject: Subject
    start: datetime
    end: datetime
    note: str = ""
    incident: str = ""
    cause: str = ""
    service: str = ""
    version: str = ""
    effect: str = ""

    @classmethod
    def of(cls, action: Action) -> "Taken":
        at, start, end = (
            datetime.fromtimestamp(each, UTC) for each in (action.ts, action.start, action.end)
        )
        effects = [limits_words(peak) for peak in action.peaks]
        effects += [_STILL_OPEN] if effects and not action.resolved else []
        return cls(
            id=action.id,
            kind=action.kind,
            at=at,
            by=action.by,
            subject=action.target,
            start=start,
            end=end,
            note=action.note,
            incident=action.incident,
            cause=action.cause,
            service=action.service,
            version=action.version,
            effect=" ".join(effects),
        )
