"""How well a replay's pages match the faults that a team knows of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import mean, median

from msgspec import Struct

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Subject
from stallwatch.tuning.pages import Episode, episodes

# People note a fault's start when they notice it, and CloudWatch runs this far behind.
MARGIN = 10 * MINUTE


class Label(Struct, frozen=True):
    """One fault that should have paged. Times are epoch seconds."""

    start: float
    end: float
    subject: str
    cause: str | None = None
    cluster: str = ""  # with `system`, tells apart subjects of one name
    system: str = ""
    line: int = 0  # in the labels file

    def names(self, subject: Subject) -> bool:
        return (
            self.subject == subject.name
            and self.cluster in ("", subject.cluster)
            and self.system in ("", subject.system)
        )


class Fault(Struct):
    label: Label
    pages: list[Episode] = []  # none if it was missed; a storm's page may be another subject's
    delay: float | None = None  # from its start to the first page
    cause: str | None = None  # what was said of it by its end
    right_cause: bool | None = None  # None if it was missed, or the label gives no cause
    noted: bool = False  # an incident was open, if only for the record


class Score(Struct):
    faults: list[Fault]
    false_pages: list[Episode]
    unscored: list[tuple[Label, str]] = []  # labels that the recording cannot judge, and why

    @property
    def caught(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.pages]

    @property
    def missed(self) -> list[Fault]:
        return [fault for fault in self.faults if not fault.pages]

    @property
    def repeats(self) -> int:
        """Pages beyond each fault's first."""
        return sum(len(fault.pages) - 1 for fault in self.caught)

    @property
    def pages_per_fault(self) -> float | None:
        return mean(len(fault.pages) for fault in self.caught) if self.caught else None

    @property
    def right_causes(self) -> tuple[int, int]:
        """How many, of the caught faults whose label gives a cause."""
        judged = [fault.right_cause for fault in self.faults if fault.right_cause is not None]
        return sum(judged), len(judged)

    @property
    def delays(self) -> list[float]:
        return [fault.delay for fault in self.faults if fault.delay is not None]

    @property
    def median_delay(self) -> float | None:
        return median(self.delays) if self.delays else None


def score(labels: Sequence[Label], messages: Iterable[Incident]) -> Score:
    """`messages` are in the order in which they were published."""
    everything = {episode.id: episode for episode in episodes(messages)}
    faults = [Fault(label) for label in sorted(labels, key=lambda label: label.start)]
    by_name = defaultdict[str, list[Fault]](list)
    for fault in faults:
        by_name[fault.label.subject].append(fault)
    wanted: set[str] = set()
    open_during: list[tuple[Fault, Episode, Episode, bool]] = []
    for episode in sorted(everything.values(), key=lambda e: e.at if e.told else e.onset):
        during = [
            fault
            for subject in sorted(episode.subjects)
            for fault in by_name[subject.name]
            if fault.label.names(subject) and _overlaps(episode, fault.label)
        ]
        for fault in during:
            fault.noted = True
        page = everything.get(episode.leader or episode.id)
        if during and episode.told and page and page.is_page:
            nearest = min(during, key=lambda fault: _distance(episode.at, fault.label))
            if timely := _distance(episode.at, nearest.label) <= MARGIN:
                _catch(nearest, episode, page, page.at)
                wanted.add(page.id)
            open_during += [(fault, episode, page, timely) for fault in during]
    for fault, episode, page, timely in open_during:
        # Whoever holds a true page is not paged again for the next fault. A false one that
        # stayed open has long been ignored, unless it says something new.
        times = (told.at.timestamp() for told in episode.told)
        news = [page.at] if timely else [at for at in times if not _distance(at, fault.label)]
        if news and not fault.pages and episode.at <= fault.label.end:
            _catch(fault, episode, page, news[0])
    false_pages = [e for e in everything.values() if e.is_page and e.id not in wanted]
    return Score(faults, sorted(false_pages, key=lambda page: page.at))


def _overlaps(episode: Episode, label: Label) -> bool:
    return episode.onset <= label.end and episode.resolved >= label.start


def _distance(moment: float, label: Label) -> float:
    return max(label.start - moment, moment - label.end, 0)


def _catch(fault: Fault, episode: Episode, page: Episode, at: float) -> None:
    if not fault.pages:
        label = fault.label
        fault.delay = max(0, at - label.start)
        fault.cause = episode.as_of(label.end).cause
        if label.cause:
            fault.right_cause = label.cause in (fault.cause, page.as_of(label.end).cause)
    if page not in fault.pages:
        fault.pages.append(page)
