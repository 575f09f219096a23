"""Which incidents a mute holds for: a recurring window, or one that a person has set."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypeVar, get_args
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from stallwatch.schemas.policy import Mute, Weekday
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import BROKER_QUEUE, Action, Subject, names_of

WEEKDAYS = get_args(Weekday)
AnyMute = TypeVar("AnyMute", Silence, Action)


def covering(
    mutes: Sequence[AnyMute], subject: Subject, affected: list[str], labels: Mapping[str, str]
) -> AnyMute | None:
    """An incident that pages for other subjects too is muted only if they all are."""
    for name in affected:
        own = labels
        if queue := labels.get(BROKER_QUEUE):  # the others are taken to be in the same virtual host
            own = {BROKER_QUEUE: queue.removesuffix(subject.name) + name}
        if not covering(mutes, replace(subject, name=name), [], own):
            return None
    names = names_of(subject, labels)
    return next((each for each in mutes if any(map(each.covers, names))), None)


def is_muted(windows: tuple[Mute, ...], at: float) -> bool:
    return any(_covers(window, at) for window in windows)


def _covers(window: Mute, at: float) -> bool:
    local = datetime.fromtimestamp(at, ZoneInfo(window.timezone))
    clock, day = local.time(), local.weekday()
    if window.start < window.end:
        inside = window.start <= clock < window.end
    else:
        inside = clock >= window.start or clock < window.end
        day -= clock < window.start  # past midnight, it is still yesterday's window
    return inside and (not window.days or WEEKDAYS[day] in window.days)
