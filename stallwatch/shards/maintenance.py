"""The windows of time from which no baseline learns."""

from collections.abc import Mapping

from msgspec import Struct

from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import Action, Subject, names_of


class Maintenance(Struct):
    windows: dict[str, Action] = {}

    def take(self, action: Action) -> None:
        # Samples come late, so a window is kept for a while after its end.
        self.windows = {k: each for k, each in self.windows.items() if each.end > action.ts - DAY}
        self.windows.pop(action.undoes, None)
        if action.kind == "maintenance":
            self.windows[action.id] = action

    def covers(self, subject: Subject, labels: Mapping[str, str], at: float) -> bool:
        return any(
            window.start <= at <= window.end and any(map(window.covers, names_of(subject, labels)))
            for window in self.windows.values()
        )
