"""What was usual for a subject at one moment, what was seen, and what its detectors made of it."""

from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from math import inf

from msgspec import Struct

from stallwatch.detectors.near_miss import NearMiss
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import duration, figure, number, percent, size
from stallwatch.schemas.records import Subject
from stallwatch.web.catalogue import charts
from stallwatch.web.charts import DIALECTS
from stallwatch.web.episodes import Episodes
from stallwatch.web.moments import Moment
from stallwatch.web.reasons import episode_words
from stallwatch.web.summary import SubjectSummary

_WORDS: dict[str, Callable[[float], str]] = {
    "count": number,
    "seconds": duration,
    "share": percent,
    "bytes": size,
    "unknown": figure,
}


class Explanation(Struct, kw_only=True):
    """Of the last step that was judged by the time that was asked for."""

    subject: Subject
    at: datetime
    usual: str
    seen: list[str]
    readings: dict[str, float]
    symptoms: list[str]
    near_misses: list[NearMiss]
    nearest: list[str]  # those in words; or, if all was calm, the nearest of its limits
    caveats: list[str]
    silenced: list[str]
    incident: Incident | None = None  # as it stood then
    overall: list[
        str
    ]  # of all its time: each detector's last symptom, and each test's nearest miss


def explanation(
    summary: SubjectSummary, moment: Moment, episodes: Episodes, messages: Collection[Incident]
) -> Explanation:
    """`messages` are in order, and go up to the time that was asked for."""
    subject, readings, judgement = summary.subject, moment.readings, moment.judgement
    misses = list(judgement.near_misses)
    latest = {message.id: message for message in messages if message.subject == subject}
    is_calm = not (misses or judgement.findings)
    return Explanation(
        subject=subject,
        at=datetime.fromtimestamp(moment.at, UTC),
        usual=moment.habits,
        seen=list(_seen(subject, readings)),
        readings=readings,
        symptoms=judgement.symptoms,
        near_misses=misses,
        nearest=[_nearest_limit(readings)] if is_calm else [each.text for each in misses],
        caveats=list(judgement.caveats),
        silenced=list(summary.silenced()),
        incident=next((m for m in reversed(latest.values()) if m.status != "resolved"), None),
        overall=list(map(episode_words, episodes.telling(-inf, inf))),
    )


def named(
    subjects: Collection[Subject],
    name: str,
    system: str | None = None,
    cluster: str | None = None,
    since: str = "",
) -> list[Subject]:
    there = [s for s in subjects if system in (None, s.system) and cluster in (None, s.cluster)]
    if found := sorted(subject for subject in there if subject.name == name):
        return found
    alike = get_close_matches(name[:200], {subject.name for subject in there})
    hint = f"; did you mean {' or '.join(map(repr, alike))}?" if alike else ""
    raise UserError(f"no subject named {name[:200]!r} has been judged{since}{hint}")


def _seen(subject: Subject, readings: dict[str, float]) -> Iterator[str]:
    dialect = DIALECTS.get(subject.system, {})
    for chart in charts().drawings.values():
        lines, guides = (
            ", ".join(
                f"{dialect.get(name, label).lower()} {_WORDS[chart.unit](readings[name])}"
                for name, label in labels.items()
                if name in readings
            )
            for labels in (chart.lines, chart.guides)
        )
        if lines:
            yield f"{chart.title}: {lines}" + (f" ({guides})" if guides else "")


def _nearest_limit(readings: dict[str, float]) -> str:
    """Where every detector saw at a glance that all was well."""
    calls = [
        (readings[line] / readings[limit], chart.title)
        for chart in charts().drawings.values()
        for line in chart.lines.keys() & readings.keys()
        for limit in chart.limit
        if readings.get(limit, 0) > 0
    ]
    share, title = max(calls, default=(0, ""))
    reached = f' "{title}" was nearest to its limit, at {percent(share)}.' if share else ""
    return f"No test had anything to hold back.{reached}"
