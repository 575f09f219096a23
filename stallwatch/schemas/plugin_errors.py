"""How often plugins have failed. Like the plugins themselves, the counts belong to the process."""

from collections import Counter
from collections.abc import Iterable

from stallwatch.schemas.errors import whereabouts
from stallwatch.schemas.phrases import count

Count = tuple[str, str, int]  # the plugin, what failed and where, and how often

_counts = Counter[tuple[str, str]]()


class BadPluginError(Exception):
    """In our own words, which may therefore be shown."""


def note(plugin: str, error: BaseException) -> str:
    what = str(error) if isinstance(error, BadPluginError) else whereabouts(error)
    _counts[plugin, what] += 1
    return what


def totals() -> list[Count]:
    return sorted((*key, times) for key, times in _counts.copy().items())


def take() -> list[Count]:
    """For a worker, whose counts go to the first process."""
    return [(*key, _counts.pop(key)) for key in list(_counts)]


def add(counts: Iterable[Count]) -> None:
    for plugin, what, times in counts:
        _counts[plugin, what] += times


def words(plugin: str, what: str, times: int) -> str:
    return f"plugin {plugin} failed {count(times, 'time')}: {what}"
