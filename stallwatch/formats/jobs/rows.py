"""A job table's row as the events that led to it, whether dumped, streamed or polled."""

from collections.abc import Iterable, Mapping

from stallwatch.formats.jobs.columns import TIME_FIELDS, job_columns
from stallwatch.formats.jobs.errors import error_of
from stallwatch.formats.limits import MAX_CACHED, BadRecordError, attempt_of, text
from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.times import Times, zone_named
from stallwatch.schemas.input import Input, JobField
from stallwatch.schemas.records import (
    DEFAULT_CLUSTER,
    DEFAULT_QUEUE,
    JobEvent,
    JobStep,
    Subject,
    System,
)

Row = Mapping[str, object]
Cells = dict[JobField, object]

_STATUSES: dict[JobStep, str] = {
    "queued": "queued enqueued pending waiting available scheduled created new ready todo",
    "started": "started running executing active processing in_progress claimed doing",
    "succeeded": "succeeded success successful completed complete done finished ok",
    "failed": "retry retrying retryable",
    "dead": "dead failed failure error errored discarded exhausted timed_out",
    "cancelled": "cancelled canceled aborted revoked skipped expired",
}
STATUSES = {step: tuple(words.split()) for step, words in _STATUSES.items()}
ENDINGS: tuple[JobStep, ...] = ("succeeded", "dead", "cancelled")
_NULLS = frozenset(
    {"", "null", "none", "nil", "\\n", "n/a", "#n/a", "na", "nan", "nat", "-", "[null]", "(null)"}
)
CLOCK_SKEW = 2.0  # seconds by which an application and its database may disagree
_STEPS = {plain(word): step for step, words in STATUSES.items() for word in words}


class JobRows:
    """Raises UserError for columns that are no job table's, and BadRecordError for a bad row."""

    def __init__(self, columns: Iterable[str], settings: Input) -> None:
        self.columns = job_columns(columns, settings.job_columns)
        """The table's column for each field that it has."""
        self._settings = settings
        self._times = Times(zone_named(settings.timezone))
        self._time_fields = [field for field in TIME_FIELDS if field in self.columns]
        self._subjects: dict[object, Subject] = {}
        # An error that outlives its attempt says nothing of how the job ended.
        self._error_is_final = "last" not in self.columns.get("error", "").lower()
        # Tables with a lock count the attempts that failed, and others the attempts that began.
        self._counts_failures = plain(self.columns["started_at"]) == "lockedat"

    def events(self, row: Row, seen: float | None = None) -> list[JobEvent]:
        """Oldest first. `seen` dates a change for which the row has no time of its own."""
        cells = self._cells(row)
        # A column that may not be null holds 0 instead.
        at = {f: ts for f in self._time_fields if f in cells and (ts := self._times[cells[f]])}
        if "queued_at" not in at:
            raise BadRecordError(f"{self.columns['queued_at']} is empty")
        queued, started, run_at = at["queued_at"], at.get("started_at"), at.get("run_at")
        changed = at.get("updated_at") or seen or started or queued
        state = self._state(cells, at)
        if state == "started" and started is None:
            started = changed
        # After a failure, the row's due time is that of the retry.
        is_retry = started is not None and run_at is not None and run_at > started
        steps = [self._queued(cells, queued, None if is_retry else run_at)]
        if started is not None:
            steps.append(self._next(steps[-1], cells, "started", started))
        if state != steps[-1].event:
            own = {"dead": at.get("failed_at"), "cancelled": at.get("cancelled_at")}.get(state)
            ended = own or at.get("finished_at") or at.get("failed_at") or changed
            steps.append(last := self._next(steps[-1], cells, state, ended))
            if state not in ENDINGS:
                last.run_at = run_at
            if state == "queued":
                last.attempt = last.attempt or 1  # handed back
        return steps

    def deleted(self, row: Row, ts: float) -> JobEvent:
        """Many queues delete a row when its job is done, often before its start was seen."""
        cells = self._cells(row)
        return self._next(self._queued(cells, ts, None), cells, "succeeded", ts)

    def is_due(self, run_at: object, now: float) -> bool:
        """`run_at` is a cell as the table holds it."""
        run_at = held_in(run_at)
        return run_at is None or self._times[run_at] <= now

    def _state(self, cells: Cells, at: dict[JobField, float]) -> JobStep:
        stated = _STEPS.get(plain(text(cells.get("status"), "the status")))
        state = stated or self._state_by_times(at, "error" in cells and self._error_is_final)
        tried = max(at.get("failed_at", 0), at.get("finished_at", 0), at.get("started_at", 0))
        is_due_again = tried and at.get("run_at", 0) > tried + CLOCK_SKEW
        if is_due_again and (state == "dead" or (state == "started" and not stated)):
            return "failed"
        if state == "queued" and "error" in cells and attempt_of(cells.get("attempt")):
            return "failed"
        return state

    @staticmethod
    def _state_by_times(at: dict[JobField, float], has_error: bool) -> JobStep:
        finished, failed = at.get("finished_at", 0), at.get("failed_at", 0)
        if "cancelled_at" in at:
            return "cancelled"
        if at.get("started_at", 0) > max(finished, failed) + CLOCK_SKEW:
            return "started"  # any end is an earlier attempt's
        if finished > failed and not has_error:
            return "succeeded"
        return "dead" if finished or failed else "queued"

    def _queued(self, cells: Cells, ts: float, run_at: float | None) -> JobEvent:
        if "id" not in cells:
            raise BadRecordError(f"{self.columns['id']} is empty")
        job, kind = text(cells["id"], "the id"), text(cells.get("kind"), "the kind")
        return JobEvent(ts, self.subject(cells.get("queue")), job, "queued", kind, run_at=run_at)

    def _next(self, last: JobEvent, cells: Cells, step: JobStep, ts: float) -> JobEvent:
        event = JobEvent(max(ts, last.ts), last.subject, last.job, step, last.kind)
        if (worker := cells.get("worker")) is not None:
            event.worker = text(worker[0] if isinstance(worker, list) else worker, "the worker")
        if "attempt" in self.columns:
            is_uncounted = self._counts_failures and step in ("started", "succeeded", "queued")
            event.attempt = max(1, attempt_of(cells.get("attempt")) + is_uncounted)
        if step in ("failed", "dead"):
            event.error = error_of(cells.get("error"), self._settings.error_text)
        return event

    def subject(self, queue: object) -> Subject:
        if queue not in self._subjects:
            if len(self._subjects) >= MAX_CACHED:
                self._subjects.clear()
            name = text(queue, "the queue") or self._settings.subject or DEFAULT_QUEUE
            cluster = self._settings.cluster or DEFAULT_CLUSTER
            self._subjects[queue] = Subject(System.JOBS.value, cluster, name)
        return self._subjects[queue]

    def _cells(self, row: Row) -> Cells:
        """The fields that hold anything."""
        cells: Cells = {}
        for field, column in self.columns.items():
            if (cell := held_in(row.get(column))) is not None:
                cells[field] = cell
        return cells


def held_in(cell: object) -> object:
    """None for any spelling of nothing."""
    if isinstance(cell, str):
        return None if is_null(cell := cell.strip()) else cell
    return None if cell == [] else cell


def is_null(cell: str) -> bool:
    return cell.lower() in _NULLS or cell.startswith("0000-00-00")
