"""The endpoints for mutes and deploy markers, and for undoing any action."""

import secrets
import time
from datetime import datetime
from http import HTTPStatus
from typing import get_args

from msgspec.structs import replace

from stallwatch.destinations.mutes import LONGEST, Mutes
from stallwatch.folders import digest
from stallwatch.intake.actions import ActionLog
from stallwatch.schemas.phrases import printable
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import MUTES, Action, ActionKind, Subject
from stallwatch.service.api.bodies import Marker, Mute, Taken
from stallwatch.service.api.openapi import ApiError, Call, Endpoint

MOST_ACTIONS = 100_000
MOST_AHEAD = 5 * MINUTE  # by which a pipeline's clock may be wrong


def new_action(kind: ActionKind, target: Subject, by: str, note: str) -> Action:
    now, by = time.time(), printable(by.strip()) or "someone"
    return Action(now, secrets.token_hex(8), kind, target, by, printable(note), now, now)


def record(log: ActionLog, action: Action) -> Taken:
    if len(log) >= MOST_ACTIONS and action.kind == "marker":
        raise ApiError(HTTPStatus.TOO_MANY_REQUESTS, f"over the limit of {MOST_ACTIONS:,} actions")
    log.add([action])
    return Taken.of(action)


def seconds_of(moment: datetime | None) -> float:
    """Now, if there is none."""
    seconds = moment.timestamp() if moment else time.time()
    if not 0 < seconds < time.time() + LONGEST:
        raise ApiError(HTTPStatus.BAD_REQUEST, f"{moment} is before 1970, or over 90 days ahead")
    return seconds


class ActionEndpoints:
    def __init__(self, log: ActionLog, files: Mutes) -> None:
        self._log, self._files = log, files

    def endpoints(self) -> list[Endpoint]:
        listed = list[Taken]
        return [
            Endpoint("GET", "/mutes", "Those that have not ended.", self._mutes, listed),
            Endpoint("POST", "/mutes", "Mute subjects.", self._mute, Taken, Mute),
            Endpoint("GET", "/markers", "Deploys, oldest first.", self._markers, listed),
            Endpoint("POST", "/markers", "Mark a deploy.", self._mark, Taken, Marker),
            Endpoint("GET", "/verdicts", "What was normal or missed.", self._verdicts, listed),
            Endpoint("DELETE", "/actions/{id}", "Undo it, or end a mute.", self._undo, Taken),
        ]

    def _mutes(self, _: Call) -> list[Taken]:
        now = time.time()
        mutes = [*self._log.standing(*MUTES), *map(_as_action, self._files.current(now))]
        return [Taken.of(each) for each in mutes if each.end > now]

    def _markers(self, _: Call) -> list[Taken]:
        return sorted(map(Taken.of, self._log.standing("marker")), key=lambda each: each.start)

    def _verdicts(self, _: Call) -> list[Taken]:
        return [Taken.of(each) for each in self._log.standing("normal", "missed")]

    def _mute(self, call: Call) -> Taken:
        body: Mute = call.body
        start = seconds_of(body.start)
        if start + body.seconds <= time.time():
            raise ApiError(HTTPStatus.BAD_REQUEST, "that mute would be over already")
        kind: ActionKind = "maintenance" if body.maintenance else "mute"
        action = new_action(kind, _globs(body), body.by, body.reason)
        return record(self._log, replace(action, start=start, end=round(start + body.seconds)))

    def _mark(self, call: Call) -> Taken:
        body: Marker = call.body
        if (at := seconds_of(body.at)) > time.time() + MOST_AHEAD:
            raise ApiError(HTTPStatus.BAD_REQUEST, "`at` is in the future")
        action = new_action("marker", _globs(body), body.by, body.note)
        service, version = printable(body.service), printable(body.version)
        return record(
            self._log, replace(action, start=at, end=at, service=service, version=version)
        )

    def _undo(self, call: Call) -> Taken:
        now, wanted = time.time(), call.path["id"]
        for action in self._log.standing(*get_args(ActionKind)):
            if action.id == wanted and action.kind != "undo":
                undo = new_action("undo", action.target, "", "")
                self._log.add([replace(undo, undoes=wanted, end=max(now, action.end))])
                return Taken.of(action)
        for action in map(_as_action, self._files.current(now)):
            if action.id == wanted and self._files.end(action.target, now):
                return Taken.of(action)
        raise ApiError(HTTPStatus.NOT_FOUND, f"there is no action {wanted[:50]!r} to undo")


def _globs(body: Mute | Marker) -> Subject:
    return Subject(*map(printable, (body.system, body.cluster, body.name)))


def _as_action(silence: Silence) -> Action:
    """A mute that `stallwatch mute` wrote as a file."""
    globs, at, until = silence.subject, silence.at.timestamp(), silence.until.timestamp()
    name = digest([globs.system, globs.cluster, globs.name])
    return Action(at, name, "mute", globs, silence.by, silence.reason, at, until)
