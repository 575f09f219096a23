"""A job table's row as the events that led to it, whether dumped, streamed or polled."""

import math
from collections.abc import Callable, Collection, Mapping

from stallwatch.formats.jobs.columns import TIME_FIELDS, job_columns, possible_queues
from stallwatch.formats.jobs.errors import error_of, last_error
from stallwatch.formats.jobs.libraries import library_of
from stallwatch.formats.jobs.library import Field
from stallwatch.formats.jobs.states import ENDINGS, states_of
from stallwatch.formats.limits import MAX_CACHED, BadRecordError, attempt_of, shown, text
from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.times import LAST_SECOND, Times, zone_named
from stallwatch.schemas.input import Input, JobState
from stallwatch.schemas.records import (
    DEFAULT_CLUSTER,
    DEFAULT_QUEUE,
    Form,
    JobEvent,
    JobStep,
    Sample,
    Series,
    Subject,
    System,
    dead_letter_pairing,
)
from stallwatch.schemas.vocabulary import Queue

Row = Mapping[str, object]
Cells = dict[Field, object]
Moments = dict[Field, float]

_NULLS = frozenset(
    {"", "null", "none", "nil", "\\n", "n/a", "#n/a", "na", "nan", "nat", "-", "[null]", "(null)"}
)
CLOCK_SKEW = 2.0  # seconds by which an application and its database may disagree
NEVER = LAST_SECOND  # when a job that is held on purpose is due
LOST = "WorkerLost"
MOST_DOUBTS = 5


class JobRows:
    """Raises UserError for columns that are no job table's, and BadRecordError for a bad row."""

    def __init__(
        self, columns: Collection[str], settings: Input, note: Callable[[str], object]
    ) -> None:
        self.library = library = library_of(columns)
        self.columns = job_columns(columns, settings.job_columns, library)
        """The table's column for each field that it has."""
        self.overruled: set[Field] = set(settings.job_columns)
        """The fields whose columns the user chose."""
        self.side_tables = [
            side
            for side in (library.side_tables if library else ())
            if next(iter(side.columns)) not in self.columns  # else it is joined already
        ]
        self.states = states_of(library, settings)
        self._states = {plain(word): state for word, state in self.states.items()}
        self._settings, self._note = settings, note
        self._times = Times(zone_named(settings.timezone))
        self._subjects: dict[object, Subject] = {}
        self._dead_letter_of: dict[Subject, object] = {}
        self._unknown_states: set[str] = set()
        # An error that outlives its attempt says nothing of how the job ended.
        self._error_is_final = "last" not in self.columns.get("error", "").lower()
        self._uncounted = library.uncounted if library else ()
        if library:
            return
        # Tables with a lock count the attempts that failed, and others the attempts that began.
        if plain(self.columns["started_at"]) == "lockedat":
            self._uncounted = ("started", "succeeded", "queued")
        is_settled = "queue" in self.columns or "queue" in settings.job_columns or settings.subject
        if not is_settled and (doubted := possible_queues(columns, self.columns)[:MOST_DOUBTS]):
            note(
                "no column is known to hold the queue, so all jobs are read as one queue, in which "
                f"a dead one would be missed. Is it {' or '.join(map(shown, doubted))}? Say so "
                "with --job-column queue=COLUMN, or that there is none with --job-column queue="
            )

    def cells(self, row: Row) -> Cells:
        """The fields that hold anything."""
        cells: Cells = {}
        for field, column in self.columns.items():
            if (cell := held_in(row.get(column))) is not None:
                cells[field] = cell
        return cells

    def events(self, cells: Cells, now: float = math.inf, is_news: bool = False) -> list[JobEvent]:
        """Oldest first. If the row `is_news`, `now` dates a change that has no time of its own."""
        # A column that may not be null holds 0 instead.
        at: Moments = {f: ts for f in TIME_FIELDS if f in cells and (ts := self._times[cells[f]])}
        queued, started, run_at = self._queued_at(at, now), at.get("started_at"), at.get("run_at")
        changed = at.get("updated_at") or (now if is_news else started or queued)
        state = self._state(cells, at)
        if state == "started" and started is None:
            started = now if "locked" in cells else changed
        attempt, error = self._attempt(cells, state), cells.get("error")
        if state == "held":
            state, run_at = "queued", NEVER
        elif state == "started" and _is_set(cells.get("lost")):
            state, run_at, error = "failed", None, LOST  # whether it will be retried is unknown
        elif state == "failed" and self.library:
            run_at = run_at or changed
        # After a failure, the row's due time is that of the retry.
        is_retry = started is not None and run_at is not None and run_at > started
        steps = [self.bare(cells, "queued", queued)]
        steps[0].run_at = None if is_retry else run_at
        if started is not None:
            steps.append(self._next(steps[-1], cells, "started", started, attempt))
        if state != steps[-1].event:
            own = {"dead": at.get("failed_at"), "cancelled": at.get("cancelled_at")}.get(state)
            ended = own or at.get("finished_at") or at.get("failed_at") or changed
            steps.append(last := self._next(steps[-1], cells, state, ended, attempt))
            if state in ("failed", "dead"):
                last.error = error_of(last_error(error), self._settings.error_text)
            if state not in ENDINGS:
                last.run_at = run_at
            if state == "queued":
                last.attempt = last.attempt or 1  # handed back
        if "dead_letter_of" in cells and len(self._dead_letter_of) < MAX_CACHED:
            self._dead_letter_of[steps[0].subject] = cells["dead_letter_of"]
        return steps

    def bare(self, cells: Cells, step: JobStep, ts: float) -> JobEvent:
        """An event that only names its job."""
        if "id" not in cells:
            raise BadRecordError(f"{self.columns['id']} is empty")
        job, kind = text(cells["id"], "the id"), text(cells.get("kind"), "the kind")
        return JobEvent(ts, self.subject(cells.get("queue")), job, step, kind)

    def describe(self, subject: Subject, ts: float) -> list[Sample]:
        """What the table says of a queue itself. Advice is worded for the label `library`."""
        if self.library is None:
            return []
        labels = (("library", self.library.name),)
        facts = [Sample(ts, Series(subject, Queue.INFO, Form.LEVEL, labels=labels), 1.0)]
        if source := self._dead_letter_of.get(subject):
            facts.append(dead_letter_pairing(ts, self.subject(source), subject.name))
        return facts

    def is_due(self, run_at: object, now: float) -> bool:
        """`run_at` is a cell as the table holds it."""
        run_at = held_in(run_at)
        return run_at is None or self._times[run_at] <= now

    def subject(self, queue: object) -> Subject:
        if queue not in self._subjects:
            if len(self._subjects) >= MAX_CACHED:
                self._subjects.clear()
            name = text(queue, "the queue") or self._settings.subject or DEFAULT_QUEUE
            cluster = self._settings.cluster or DEFAULT_CLUSTER
            self._subjects[queue] = Subject(System.JOBS.value, cluster, name)
        return self._subjects[queue]

    def _queued_at(self, at: Moments, now: float) -> float:
        column = self.columns.get("queued_at")
        if "queued_at" in at:  # where the due time stands in for it, that may be yet to come
            is_due_time = column is not None and column == self.columns.get("run_at")
            return min(at["queued_at"], now) if is_due_time else at["queued_at"]
        if column:
            raise BadRecordError(f"{column} is empty")
        return at.get("started_at") or at.get("finished_at") or now

    def _state(self, cells: Cells, at: Moments) -> JobState:
        stated = self._stated(text(cells.get("status"), "the status"))
        state = stated or self._state_by_times(at, "error" in cells and self._error_is_final)
        if state == "queued":
            return self._unstarted(cells)
        tried = max(at.get("failed_at", 0), at.get("finished_at", 0), at.get("started_at", 0))
        is_due_again = tried and at.get("run_at", 0) > tried + CLOCK_SKEW and not self.library
        if is_due_again and (state == "dead" or (state == "started" and not stated)):
            return "failed"
        return state

    def _stated(self, word: str) -> JobState | None:
        state = self._states.get(plain(word))
        is_unknown = word and state is None and word not in self._unknown_states
        if is_unknown and len(self._unknown_states) < MOST_DOUBTS:
            self._unknown_states.add(word)
            self._note(
                f"the status {shown(word)} is not known, so its rows are judged by their times, "
                "and wait if they have no start. Say what it means with --job-state WORD=STATE: "
                "held, queued, started, failed, succeeded, dead or cancelled"
            )
        return state

    @staticmethod
    def _state_by_times(at: Moments, has_error: bool) -> JobStep:
        finished, failed = at.get("finished_at", 0), at.get("failed_at", 0)
        if "cancelled_at" in at:
            return "cancelled"
        if at.get("started_at", 0) > max(finished, failed) + CLOCK_SKEW:
            return "started"  # any end is an earlier attempt's
        if finished > failed and not has_error:
            return "succeeded"
        return "dead" if finished or failed else "queued"

    def _unstarted(self, cells: Cells) -> JobState:
        """Of a row that has neither a start nor an end, or says that it waits."""
        if _is_set(cells.get("locked")):
            return "started"
        if _is_set(cells.get("held")):
            return "held"
        attempts = attempt_of(cells.get("attempt"))
        if "max_attempts" in cells and attempts >= attempt_of(cells["max_attempts"]):
            return "dead"
        keeps_no_error = self.library and "error" not in {*self.library.columns, *self.columns}
        return "failed" if attempts and ("error" in cells or keeps_no_error) else "queued"

    def _attempt(self, cells: Cells, state: JobState) -> int:
        if "attempt" not in self.columns:
            return 0
        return max(1, attempt_of(cells.get("attempt")) + (state in self._uncounted))

    def _next(
        self, last: JobEvent, cells: Cells, step: JobStep, ts: float, attempt: int
    ) -> JobEvent:
        event = JobEvent(max(ts, last.ts), last.subject, last.job, step, last.kind, attempt=attempt)
        worker = cells.get("worker")
        if isinstance(worker, str) and worker[0] + worker[-1] in ("{}", "[]"):  # a dumped list
            worker = [name.strip('" ') for name in worker[1:-1].split(",")]
        if isinstance(worker, list):
            worker = worker[self.library.last_worker if self.library else 0]
        event.worker = text(worker, "the worker")
        return event


def held_in(cell: object) -> object:
    """None for any spelling of nothing."""
    if isinstance(cell, str):
        return None if is_null(cell := cell.strip()) or cell in ("{}", "[]") else cell
    return None if cell == [] else cell


def is_null(cell: str) -> bool:
    return cell.lower() in _NULLS or cell.startswith("0000-00-00")


def _is_set(flag: object) -> bool:
    return flag is not None and str(flag).lower() not in ("false", "f", "0", "no")
