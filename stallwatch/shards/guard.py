"""Keeps a fault in our own code to the subject that met it."""

from stallwatch.schemas.errors import whereabouts
from stallwatch.schemas.records import Subject


class Guard:
    """A service would meet the same record at each restart. Anything else fails loudly."""

    def __init__(self, forgiving: bool = False) -> None:
        self._forgiving = forgiving
        self._faults: list[tuple[Subject, str]] = []

    def excuse(self, subject: Subject, error: Exception) -> None:
        if not self._forgiving:
            raise error
        self._faults.append((subject, whereabouts(error)))

    def take(self) -> list[tuple[Subject, str]]:
        faults, self._faults = self._faults, []
        return faults
