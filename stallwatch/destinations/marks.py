"""Services may share a destination. Their sources tell them apart, and outlast their state."""

from collections.abc import Iterable
from pathlib import Path

from stallwatch.folders import digest
from stallwatch.io.urls import is_path, public_name

SOURCES = "stallwatch_sources"  # a header on a topic, and an annotation in Alertmanager


def source_marks(sources: Iterable[str]) -> str:
    """A hash of each source's name, with spaces between."""
    names = (str(Path(each).resolve()) if is_path(each) else public_name(each) for each in sources)
    return " ".join(sorted({digest([name]) for name in names}))


def have_a_source_in_common(marks: str, other: str) -> bool:
    return not set(marks.split()).isdisjoint(other.split())
