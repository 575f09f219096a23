"""What a finished replay or run adds up to."""

import logging
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from stallwatch.formats.mapping.catalogue import suggestion
from stallwatch.formats.names.vocabulary import SIGNALS
from stallwatch.formats.tally import Tally
from stallwatch.intake.spool import Spool
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import count, duration, listing
from stallwatch.schemas.records import ALL_QUEUES, Subject, System
from stallwatch.schemas.settings import GLOBS, Override, Settings
from stallwatch.series.measures import names
from stallwatch.shards.policies import matches, policy_for

log = logging.getLogger(__name__)

REJECTS_SHOWN = 10


class Outcome:
    def __init__(self, already_open: Sequence[Incident] = ()) -> None:
        self.pages = 0
        self._notes: set[str] = set()  # incidents that have not paged
        self._open = {each.id: each for each in already_open}
        self._paged = {each.id for each in already_open if each.severity != "info"}

    def add(self, messages: list[Incident]) -> None:
        for message in messages:
            if message.status == "resolved":
                self._open.pop(message.id, None)
                self._paged.discard(message.id)
                continue
            if message.id not in self._open:
                self._notes.add(message.id)
            self._open[message.id] = message
            if message.severity != "info" and message.id not in self._paged:
                self._paged.add(message.id)
                self._notes.discard(message.id)
                self.pages += 1

    def words(self) -> str:
        words = count(self.pages, "page") if self.pages else "No pages"
        if self._notes:
            words += f", and {count(len(self._notes), 'incident')} for the record"
        if self._open:
            still = [f"{each.cause} on {each.subject.name}" for each in self._open.values()]
            return f"{words}. Still open: {listing(still)}."
        return f"{words}; nothing is still open." if self.pages or self._notes else f"{words}."


def stray_words(strays: int) -> str:
    return f"left out {count(strays, 'record')} stamped far outside the rest"


def report_problems(tally: Tally, strays: int = 0, from_the_future: int = 0) -> None:
    for note in tally.notes:
        log.info("%s", note)
    for place, reason in tally.rejects[:REJECTS_SHOWN]:
        log.warning("rejected %s: %s", place, reason)
    if (more := tally.rejected - REJECTS_SHOWN) > 0:
        log.warning("rejected %s more; `stallwatch inspect` lists further ones", f"{more:,}")
    if strays:
        log.warning("%s", stray_words(strays))
    if from_the_future:
        log.warning("left out %s stamped far ahead of arrival", count(from_the_future, "record"))


def report_unmatched(overrides: Sequence[Override], subjects: Collection[Subject]) -> None:
    """A misspelt glob is valid, and would do nothing without a word."""
    for override in overrides:
        if not any(matches(subject, override) for subject in subjects):
            globs = (
                f'{key} = "{glob}"' for key in GLOBS if (glob := getattr(override, key)) != "*"
            )
            log.warning("[[subjects]] with %s matches nothing in this input", ", ".join(globs))


def report_idle_rules(settings: Settings, subjects: Collection[Subject]) -> None:
    """A misspelt signal is taken for a metric that no table knows."""
    idle = {rule for rule in settings.rules() if rule.metric not in SIGNALS}
    for subject in subjects if idle else ():
        if subject.system == System.METRIC:
            idle -= {r for r in policy_for(subject, settings).rules if names(r, subject.name)}
    for metric in sorted({rule.metric for rule in idle}):
        hint = suggestion(metric, "its table must match a subject of the system metric")
        log.warning("the rule on %r applies to nothing in this input; %s", metric, hint)


def reading_words(tally: Tally) -> str:
    amounts = [(tally.samples, "sample"), (tally.job_events, "job event")]
    words = " and ".join(count(amount, noun) for amount, noun in amounts if amount) or "nothing"
    unknown = "of the samples not understood" if tally.job_events else "not understood"
    asides = [(tally.unknown.total(), unknown), (tally.rejected, "rejected")]
    aside = ", ".join(f"{amount:,} {what}" for amount, what in asides if amount)
    return f"{words} ({aside})" if aside else words


def span_words(first: float, last: float) -> str:
    start = datetime.fromtimestamp(first, UTC)
    return f"{duration(last - first)} from {start:%Y-%m-%d %H:%M} UTC"


def subjects_words(subjects: Collection[Subject]) -> str:
    """What all groups or job queues share, such as topics' offsets, is no subject of its own."""
    serving = (System.GROUP, System.JOBS)
    watched = sum(each.name != ALL_QUEUES or each.system not in serving for each in subjects)
    return count(watched, "subject")


def spool_words(spool: Spool) -> str:
    return f"{subjects_words(spool.subjects)}, over {span_words(spool.first, spool.last)}"
