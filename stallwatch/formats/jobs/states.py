"""What the words in a table's status column mean."""

from stallwatch.formats.jobs.library import Library
from stallwatch.schemas.input import Input, JobState
from stallwatch.schemas.records import JobStep

_USUAL: dict[JobState, str] = {
    "held": "held hold on_hold paused parked suspended blocked",
    "queued": "queued enqueued pending waiting available scheduled created new ready todo",
    "started": "started running executing active processing in_progress claimed doing",
    "succeeded": "succeeded success successful completed complete done finished ok",
    "failed": "retry retrying retryable",
    "dead": "dead failed failure error errored discarded exhausted timed_out",
    "cancelled": "cancelled canceled aborted revoked skipped expired",
}
ENDINGS: tuple[JobStep, ...] = ("succeeded", "dead", "cancelled")


def states_of(library: Library | None, settings: Input) -> dict[str, JobState]:
    """By word, in lower case. The user's outrank the library's, and those the usual ones."""
    usual = {word: state for state, words in _USUAL.items() for word in words.split()}
    chosen = {word.lower(): state for word, state in settings.job_states.items()}
    return usual | dict(library.states if library else {}) | chosen
