"""The endpoints that read incidents, acknowledge them, and give verdicts on them."""

import time
from http import HTTPStatus

from msgspec import Raw
from msgspec.structs import replace
from starlette.responses import Response

from stallwatch.destinations.journal import Journal
from stallwatch.destinations.wire import as_json
from stallwatch.detectors.evaluate import causes
from stallwatch.intake.actions import ActionLog
from stallwatch.schemas.incident import ACKNOWLEDGED_BY, Incident
from stallwatch.schemas.phrases import printable
from stallwatch.schemas.records import Action, ActionKind, Subject
from stallwatch.service.api.actions import new_action, record, seconds_of
from stallwatch.service.api.bodies import Ack, Missed, Normal, Taken
from stallwatch.service.api.current import CurrentIncidents
from stallwatch.service.api.openapi import ApiError, Call, Endpoint
from stallwatch.tuning.labels import verdict_labels

MOST_RESOLVED = 1000


class IncidentEndpoints:
    def __init__(self, journal: Journal, current: CurrentIncidents, log: ActionLog) -> None:
        self._journal, self._current, self._log = journal, current, log

    def endpoints(self) -> list[Endpoint]:
        one, listed = "/incidents/{id}", list[Incident]
        only_open = {"open": "`true` leaves out what has resolved."}
        return [
            Endpoint("GET", "/incidents", "Open ones first.", self._all, listed, query=only_open),
            Endpoint("GET", one, "With its numbers as they are now.", self._one, Incident),
            Endpoint("POST", f"{one}/ack", "Acknowledge it.", self._ack, Taken, Ack),
            Endpoint("POST", f"{one}/normal", "Teach it as normal.", self._normal, Taken, Normal),
            Endpoint("POST", "/missed", "Note a missed fault.", self._missed, Taken, Missed),
            Endpoint("GET", "/labels", "The verdicts, as a labels file.", self._labels, str),
        ]

    def _all(self, call: Call) -> list[Raw]:
        only_open = call.query.get("open", "false").lower()
        if only_open not in ("true", "false"):
            raise ApiError(HTTPStatus.BAD_REQUEST, "`open` is true or false")
        messages = self._current.shown(self._journal.still_open()[::-1])
        messages += self._journal.resolved(MOST_RESOLVED) if only_open == "false" else []
        return [Raw(as_json(each)) for each in messages]

    def _one(self, call: Call) -> Raw:
        return Raw(as_json(self._shown(call)))

    def _shown(self, call: Call) -> Incident:
        if found := self._journal.latest(call.path["id"]):
            return self._current.shown([found[1]])[0]
        raise ApiError(HTTPStatus.NOT_FOUND, f"there is no incident {call.path['id'][:50]!r}")

    def _ack(self, call: Call) -> Taken:
        message = self._shown(call)
        if message.status == "resolved":
            raise ApiError(HTTPStatus.CONFLICT, "the incident has resolved")
        earlier = [each for each in self._log.standing("ack") if each.incident == message.id]
        if earlier and ACKNOWLEDGED_BY in message.facts:
            return Taken.of(earlier[-1])
        return record(self._log, _about(message, "ack", call.body))

    def _normal(self, call: Call) -> Taken:
        message = self._shown(call)
        if not (peaks := self._current.peaks(message)):
            words = "there is nothing to teach: it would not page, or its size is not known here"
            raise ApiError(HTTPStatus.CONFLICT, words)
        for earlier in self._log.standing("normal"):  # so that one undo takes back a double click
            is_same = earlier.peaks == peaks or ACKNOWLEDGED_BY in message.facts
            if earlier.incident == message.id and is_same:
                return Taken.of(earlier)
        action = replace(_about(message, "normal", call.body), peaks=peaks)
        return Taken.of(replace(action, id="")) if call.body.dry_run else record(self._log, action)

    def _missed(self, call: Call) -> Taken:
        body: Missed = call.body
        start, end = seconds_of(body.start), seconds_of(body.end)
        if not start <= end or start > time.time():
            raise ApiError(HTTPStatus.BAD_REQUEST, "`start` must be past, and not after `end`")
        if body.cause and body.cause not in causes().names():
            raise ApiError(HTTPStatus.BAD_REQUEST, f"there is no cause {body.cause[:50]!r}")
        subject = Subject(*map(printable, (body.system, body.cluster, body.name)))
        action = new_action("missed", subject, body.by, body.note)
        return record(self._log, replace(action, start=start, end=end, cause=body.cause))

    def _labels(self, _: Call) -> Response:
        verdicts = self._log.standing("normal", "missed")
        labels = verdict_labels(self._journal.incidents(), verdicts, time.time())
        return Response(labels, media_type="text/csv")


def _about(message: Incident, kind: ActionKind, body: Ack) -> Action:
    return replace(
        new_action(kind, message.subject, body.by, body.note),
        start=message.started_at.timestamp(),
        end=message.at.timestamp(),
        incident=message.id,
        resolved=message.status == "resolved",
        cause=message.cause,
    )
