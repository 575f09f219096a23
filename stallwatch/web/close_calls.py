"""How near a subject came to each of its limits, within a stretch of its trace."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from stallwatch.web.catalogue import charts
from stallwatch.web.traces import Numbers, Trace


class CloseCall(Struct, gc=False):
    """The nearest that one chart's lines came to its limit."""

    chart: str
    line: str
    at: float
    value: float
    limit: float
    share: float
    over: tuple[float, float] | None  # the first and last step of its longest time over the limit


def close_calls(trace: Trace) -> list[CloseCall]:
    """The closest first."""
    calls, columns = [], trace.columns
    for key, chart in charts().drawings.items():
        lines = [line for line in chart.lines if line in columns]
        for name in chart.limit.keys() & columns.keys() if lines else ():
            limit, values = columns[name], np.array([columns[line] for line in lines])
            shares = np.fmax.reduce(values) / np.where(limit > 0, limit, np.nan)
            if np.isnan(shares).all():
                continue
            worst = np.nanargmax(shares)
            line = np.nanargmax(values[:, worst])
            numbers = trace.times[worst], values[line, worst], limit[worst], shares[worst]
            at, value, most, share = map(float, numbers)
            known = ~np.isnan(shares)
            over = _longest(trace.times[known], shares[known] >= 1)
            calls.append(CloseCall(key, lines[line], at, value, most, share, over))
    return sorted(calls, key=lambda call: -call.share)


def _longest(times: Numbers, holds: NDArray[np.bool_]) -> tuple[float, float] | None:
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
    if not len(edges):
        return None
    starts, ends = times[edges[::2]], times[edges[1::2] - 1]
    longest = np.argmax(ends - starts)
    return float(starts[longest]), float(ends[longest])
