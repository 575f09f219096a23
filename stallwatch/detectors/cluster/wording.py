"""Phrases that the cluster's detectors share."""

from collections.abc import Callable, Iterable

from stallwatch.schemas.phrases import count, listing
from stallwatch.series.cluster.gauge import Gauge


def named(instances: Iterable[str], noun: str = "broker") -> str:
    """A lone broker's scrape may name no instance."""
    names = sorted(filter(None, instances))
    if not names:
        return f"the {noun}"
    return f"{noun}{'s' if len(names) > 1 else ''} {listing(names)}"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def partitions_are(number: float) -> str:
    return f"{count(number, 'partition')} {'is' if round(number) == 1 else 'are'}"


def usually(gauge: Gauge, phrase: Callable[[float], str]) -> str:
    return "" if gauge.usual is None else f" (usually {phrase(gauge.usual)})"
