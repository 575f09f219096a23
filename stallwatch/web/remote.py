"""What a worker in another process sees of its subjects, on its way to the page."""

from stallwatch.schemas.records import Subject
from stallwatch.web.sighting import Sighting


class Sightings(dict[Subject, Sighting]):
    """Remembers which were set, so that only those are sent."""

    def __init__(self) -> None:
        self._changed: dict[Subject, Sighting] = {}

    def __setitem__(self, subject: Subject, seen: Sighting) -> None:
        super().__setitem__(subject, seen)
        self._changed[subject] = seen

    def changes(self) -> list[Sighting]:
        changed, self._changed = self._changed, {}
        return list(changed.values())
