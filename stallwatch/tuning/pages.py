"""A replay's messages, gathered into whole incidents."""

from collections.abc import Iterable
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Subject


class Episode(Struct):
    """One incident, from its first message to its last. Times are epoch seconds."""

    id: str
    subject: Subject
    onset: float
    told: list[Incident] = []  # its messages that paged, or that pointed to one that did
    leader: str | None = None  # the incident that pages for this one
    resolved: float = inf
    vanished: bool = False  # it resolved only because its subject is gone

    @property
    def at(self) -> float:
        """When it first paged, or was first joined to a page."""
        return self.told[0].at.timestamp()

    @property
    def is_page(self) -> bool:
        return bool(self.told) and self.leader is None

    @property
    def subjects(self) -> set[Subject]:
        """A queue's incident also speaks for its dead-letter queue."""
        piles = filter(None, (told.facts.get("dead_letter_queue") for told in self.told))
        return {self.subject, *(replace(self.subject, name=str(pile)) for pile in piles)}

    def as_of(self, moment: float) -> Incident:
        """What it said then, or else what it first said."""
        earlier = (told for told in reversed(self.told) if told.at.timestamp() <= moment)
        return next(earlier, self.told[0])

    @property
    def cause(self) -> str:
        return self.told[0].cause


def episodes(messages: Iterable[Incident]) -> list[Episode]:
    found: dict[str, Episode] = {}
    for message in messages:
        onset = message.started_at.timestamp()
        episode = found.setdefault(message.id, Episode(message.id, message.subject, onset))
        if message.status == "resolved":
            episode.resolved = message.at.timestamp()
            episode.vanished = message.facts.get("resolution") == "gone"
        elif message.severity != "info":
            if not episode.is_page:  # a follower may outlast its leader, and then pages itself
                episode.told, episode.leader, episode.onset = [], None, onset
            episode.told.append(message)
        elif (leader := message.facts.get("caused_by")) and not episode.is_page:
            episode.leader = episode.leader or str(leader)
            episode.told.append(message)
    return list(found.values())


def pages(messages: Iterable[Incident]) -> list[Episode]:
    """An incident pages once, when it first reaches warning or critical."""
    return sorted((each for each in episodes(messages) if each.is_page), key=lambda e: e.at)
