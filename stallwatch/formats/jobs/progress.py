"""From one look at a job's row to the next: the events that have happened in between."""

from typing import NamedTuple

from msgspec.structs import replace

from stallwatch.schemas.records import JobEvent

Mark = tuple[str, int, float | None]


class Progress(NamedTuple):
    """What has been told of a job. With no marks, only its step is known."""

    marks: tuple[Mark, ...]
    last: JobEvent


def progress_of(events: list[JobEvent]) -> Progress:
    return Progress(tuple(map(_mark, events)), events[-1])


def news(before: Progress, events: list[JobEvent], now: float) -> tuple[list[JobEvent], Progress]:
    """Those of a row's `events` that have not been told."""
    was, seen = before.last, progress_of(events)
    last = seen.last
    # The row's first event says anew when the job is due, which is no second arrival.
    later = events[1:] if before.marks else events
    events = [event for event in later if _mark(event) not in before.marks]
    if seen.marks[-1:] == before.marks[-1:]:
        return events, seen._replace(last=was)
    still_waits = not before.marks and was.event == "queued"
    if last.ts < was.ts or (last.event == "queued" and not still_waits):
        # A row that was unlocked, requeued or put off shows only its first times.
        handed_back = last.event == "queued" and was.event in ("started", "failed")
        last = replace(last, ts=now, attempt=max(1, was.attempt) if handed_back else last.attempt)
        events = [*(event for event in events if event.event != last.event), last]
    return events, seen._replace(last=last)


def deletion(last: JobEvent, now: float, keeps_finished: bool) -> JobEvent:
    """Many libraries delete a row when its job is done, often before its start was seen."""
    cannot_have_run = last.event != "started" and (keeps_finished or (last.run_at or 0) > now)
    event = replace(last, ts=max(now, last.ts), error="", run_at=None)
    event.event = "cancelled" if cannot_have_run else "succeeded"
    return event


def _mark(event: JobEvent) -> Mark:
    """What makes an event a new one. An ending's time may be that of any later edit to the row."""
    return event.event, event.attempt, event.ts if event.event == "started" else event.run_at
