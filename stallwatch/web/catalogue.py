"""The charts in force: the shared ones, and those that causes bring."""

from functools import lru_cache

from msgspec.structs import replace

from stallwatch.detectors.cause import Chart, Drawing, Family, family_of
from stallwatch.detectors.causes import Causes
from stallwatch.detectors.evaluate import causes
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Subject
from stallwatch.series.history import History
from stallwatch.web.charts import CHARTS
from stallwatch.web.readings import Readings


class Catalogue:
    def __init__(self, in_force: Causes) -> None:
        self.drawings = dict(CHARTS)
        self.proofs: dict[str, list[str]] = {}  # by cause, the keys of its charts
        self._with_readings: list[tuple[Family, str, Chart]] = []
        for cause in in_force.specs:
            keys = self.proofs.setdefault(cause.name, [])
            for chart in cause.charts:
                if isinstance(chart, str):
                    keys.append(chart)
                    continue
                keys.append(key := f"{cause.name}.{len(keys)}")
                self.drawings[key] = _prefixed(key, chart.drawing) if chart.read else chart.drawing
                self._with_readings.append((cause.family, key, chart))

    def own_readings(self, subject: Subject, history: History, policy: Policy) -> Readings:
        """Each under its chart's key, so that no two causes need agree on names."""
        found: Readings = {}
        for family, key, chart in self._with_readings:
            if chart.read and family in (family_of(subject.system), Family.ANY):
                values = chart.read(history, policy)
                for name in chart.lines | chart.guides:
                    value = values.get(name)
                    found[f"{key}.{name}"] = None if value is None else float(value)
        return found


def charts() -> Catalogue:
    return _catalogue(causes())


_catalogue = lru_cache(maxsize=1)(Catalogue)


def _prefixed(key: str, drawing: Drawing) -> Drawing:
    lines, usual, limit = (
        {f"{key}.{name}": label for name, label in labels.items()}
        for labels in (drawing.lines, drawing.usual, drawing.limit)
    )
    return replace(drawing, lines=lines, usual=usual, limit=limit)
