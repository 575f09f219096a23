"""Recurring windows in which nothing pages."""

from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

from stallwatch.schemas.policy import Mute, Weekday

WEEKDAYS = get_args(Weekday)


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
