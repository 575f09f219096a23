"""The endpoints that read subjects and their recent series."""

from datetime import UTC, datetime
from http import HTTPStatus

from msgspec import Struct

from stallwatch.destinations.journal import Journal
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Subject
from stallwatch.service.api.openapi import ApiError, Call, Endpoint
from stallwatch.web.explanation import named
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
        return [
            Endpoint("GET", "/subjects", "All that are judged.", self._all, list[Watched]),
            Endpoint("GET", "/series", "One subject's.", self._series, RecentSeries, query=WHICH),
        ]

    def _all(self, _: Call) -> list[Watched]:
        incidents = {each.subject: each.id for each in self._journal.still_open()}
        return [
            Watched(
                subject,
                datetime.fromtimestamp(summary.at, UTC),
                {name: value for name, value in summary.latest.items() if value is not None},
                summary.symptoms,
                summary.habits,
                incidents.get(subject),
            )
            for subject, summary in sorted(self._status.summaries().items())
        ]

    def _series(self, call: Call) -> RecentSeries:
        if "name" not in call.query:
            raise ApiError(HTTPStatus.BAD_REQUEST, "give the subject's `name`")
        parts = {part: call.query[part] for part in ("system", "cluster") if call.query.get(part)}
        subjects = [
            subject
            for subject in self._status.summaries()
            if all(getattr(subject, part) == value for part, value in parts.items())
        ]
        try:
            subject, *others = named(call.query["name"], subjects)
        except UserError as error:
            raise ApiError(HTTPStatus.NOT_FOUND, str(error)) from None
        if others:
            raise ApiError(HTTPStatus.BAD_REQUEST, "several have that name: add system and cluster")
        return RecentSeries(subject, self._status.series(subject))
