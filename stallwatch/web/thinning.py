"""Fewer points that show the same: each keeps the least and the most that it stands for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stallwatch.web.catalogue import charts
from stallwatch.web.traces import Numbers, Trace

Detail = tuple[float, float, float]  # from when, until when, and with how many points


def thin(trace: Trace, points: float, details: Sequence[Detail]) -> dict[str, Any]:
    """At most about `points` over the whole trace, and each detail's own within it."""
    times = trace.times
    cells = _cells(times, [(times[0], times[-1], points), *details])
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    lasts = np.append(firsts[1:], len(times)) - 1
    merged = lasts > firsts
    drawings, highs, lows = charts().drawings.values(), {}, {}
    guides = {name for chart in drawings for name in chart.guides}
    limits = {name for chart in drawings for name in chart.limit}
    # These get more digits, since 99.92 may be far from 99.99.
    unitless = {name for c in drawings if c.unit == "unknown" for name in c.lines | c.guides}
    for name, column in trace.columns.items():
        if np.isnan(column).all():
            continue
        high, low = np.fmax.reduceat(column, firsts), np.fmin.reduceat(column, firsts)
        digits, is_line = 5 if name in unitless else 3, name not in guides
        # Limits are exact, as is a count that stands for one step; a peak among many need not be.
        whole = ~merged if is_line else name in limits
        high, low = _rounded(high, digits, whole), _rounded(low, digits)
        highs[name] = _plain(high)
        if is_line and (differs := merged & (low < high)).any():
            lows[name] = _plain(np.where(differs, low, np.nan))
    starts = times[firsts].round()
    return {
        "steps": _plain(np.diff(starts, prepend=0)),
        "widths": _plain(times[lasts].round() - starts),
        "gaps": np.flatnonzero(trace.after_gap[firsts]).tolist(),
        "highs": highs,
        "lows": lows,
    }


def _cells(times: Numbers, details: Sequence[Detail]) -> Numbers:
    """Numbers the steps so that those to be merged are alike. Where details overlap, the finest."""
    edges = np.unique([edge for start, end, _ in details for edge in (start, end)])
    density = np.zeros(len(edges) - 1)
    for start, end, points in details:
        if end > start:
            within = slice(*np.searchsorted(edges, (start, end)))
            density[within] = np.maximum(density[within], points / (end - start))
    passed = np.concatenate(([0], np.cumsum(density * np.diff(edges))))
    return np.floor(np.interp(times, edges, passed))


def _rounded(values: Numbers, digits: int, whole: Any = False) -> Numbers:
    """To significant digits; but where `whole` holds, to no fewer than the whole number has."""
    size = np.abs(np.nan_to_num(values))
    places = digits - 1 - np.floor(np.log10(np.where(size > 0, size, 1)))
    places = np.minimum(np.where(whole, np.maximum(places, 0), places), 200)
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    rounded: Numbers = np.round(values * up / down) * down / up
    return rounded


def _plain(values: Numbers) -> list[float | None]:
    """Without the `.0` of whole numbers, which would be a fifth of the file."""
    return [
        None if value != value else int(value) if abs(value) < 2**53 and value % 1 == 0 else value
        for value in values.tolist()
    ]
