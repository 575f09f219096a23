"""The endpoints that read subjects, their recent series, and why they page or not."""

from datetime import UTC, datetime
from http import HTTPStatus
from math import inf

from msgspec import Struct, ValidationError, convert

from stallwatch.destinations.journal import Journal
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Subject
from stallwatch.service.api.bodies import Moment
from stallwatch.service.api.openapi import ApiError, Call, Endpoint
from stallwatch.web.explanation import Explanation, named
from stallwatch.web.moments import Series
from stallwatch.web.status import Status

WHICH = {
    "name": "The subject's name.",
    "system": "If the name is in several.",
    "cluster": "If the name is in several.",
}


class Watched(Struct):
    """A subject as of its latest step, with the id of its open incident."""

    subject: Subject
    at: datetime
    now: dict[str, float]
    symptoms: list[str]
    habits: str
    incident: str | None


class RecentSeries(Struct):
    """Each point is epoch seconds and a value, which is null in a gap."""

    subject: Subject
    series: Series


class SubjectEndpoints:
    def __init__(self, status: Status, journal: Journal) -> None:
        self._status, self._journal = status, journal

    def endpoints(self) -> list[Endpoint]:
        why, when = "Why each of that name pages, or not.", WHICH | {"at": "A past time."}
        return [
            Endpoint("GET", "/subjects", "All that are judged.", self._all, list[Watched]),
            Endpoint("GET", "/series", "One subject's.", self._series, RecentSeries, query=WHICH),
            Endpoint("GET", "/explanation", why, self._explain, list[Explanation], query=when),
        ]

    def _all(self, _: Call) -> list[Watched]:
        incidents = {each.subject: each.id for each in self._journal.still_open()}
        return [
            Watched(
                subject,
                datetime.fromtimestamp(summary.at, UTC),
                summary.latest.unpacked(),
                summary.symptoms,
                summary.habits,
                incidents.get(subject),
            )
            for subject, summary in sorted(self._status.summaries().items())
        ]

    def _named(self, call: Call) -> list[Subject]:
        if "name" not in call.query:
            raise ApiError(HTTPStatus.BAD_REQUEST, "give the subject's `name`")
        system, cluster = (call.query.get(part) or None for part in ("system", "cluster"))
        judged, since = self._status.summaries(), " since the service started"
        try:
            return named(judged, call.query["name"], system, cluster, since)
        except UserError as error:
            raise ApiError(HTTPStatus.NOT_FOUND, str(error)) from None

    def _series(self, call: Call) -> RecentSeries:
        subject, *others = self._named(call)
        if others:
            raise ApiError(HTTPStatus.BAD_REQUEST, "several have that name: add system and cluster")
        return RecentSeries(subject, self._status.series(subject))

    def _explain(self, call: Call) -> list[Explanation]:
        try:
            at = convert(call.query["at"], Moment).timestamp() if "at" in call.query else inf
        except ValidationError:
            raise ApiError(HTTPStatus.BAD_REQUEST, "write `at` as 2026-03-05T10:00:00Z") from None
        if found := [e for each in self._named(call) if (e := self._status.explain(each, at))]:
            return found
        words = "the service remembers nothing of it by then, so use a recording"
        raise ApiError(HTTPStatus.NOT_FOUND, words)
