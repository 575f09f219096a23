"""Why a subject did not page, within a stretch of time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from stallwatch.destinations.text import moment_words
from stallwatch.schemas.phrases import duration, percent
from stallwatch.schemas.records import System
from stallwatch.web.episodes import Episode
from stallwatch.web.summary import SubjectSummary


def reasons(
    summary: SubjectSummary, episodes: Sequence[Episode], nearest: float | None
) -> Iterator[str]:
    """`nearest` is the greatest share of a limit that its charts show in that stretch."""
    yield from map(episode_words, episodes)
    if summary.subject.system == System.METRIC:
        if nearest is None:
            yield "It was too short to judge, or never changed: the first day only teaches."
        if summary.policy.severity is None:
            yield "An unusual series is only noted, unless the settings give it a severity."
    elif all(each.kind == "noted" for each in episodes):
        reached = "" if nearest is None else f" It reached {percent(nearest)} of its nearest limit."
        yield f"No detector found a symptom.{reached}"


def episode_words(episode: Episode) -> str:
    start, lasted = datetime.fromtimestamp(episode.start, UTC), episode.end - episode.start
    length = f", and for {duration(lasted)}" if lasted else ""
    return f"{episode.kind.capitalize()} at {moment_words(start)}{length}: {episode.text}"
