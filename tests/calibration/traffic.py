"""Days of a queue in whole steps, which is far quicker than simulating each job."""

from collections import deque

import numpy as np

from stallwatch.schemas.records import Form, Subject
from tests.scenarios.harness import incidents, pages
from tests.scenarios.world import DAY, EPOCH, MINUTE, sample

QUEUE = Subject("sqs", "acct/eu", "q")


def flow(seconds, arrive, serve, *, step=MINUTE, fail=None, die=None, seed=1):
    """First in, first out. The functions take the time, and give jobs a minute or a share."""
    dice, line, waiting, dead, records = np.random.default_rng(seed), deque(), 0, 500, []
    for start in range(0, int(seconds), step):
        end, arrived = start + step, int(dice.poisson(arrive(start) * step / MINUTE))
        if arrived:
            line.append([start + step / 2, arrived])
        done = left = min(waiting + arrived, round(serve(start) * step / MINUTE))
        waiting += arrived - done
        while left:
            taken = min(left, line[0][1])
            left, line[0][1] = left - taken, line[0][1] - taken
            if not line[0][1]:
                line.popleft()
        levels = {"waiting": waiting, "oldest_age": end - line[0][0] if line else 0}
        counts = {"arrived": arrived, "finished": done}
        if fail:
            counts["failed"] = dice.binomial(done, fail(start))
        if die:
            levels["dead"] = dead = dead + die(start)
        records += [sample(QUEUE, end, signal, n) for signal, n in levels.items()]
        records += [sample(QUEUE, end, signal, n, Form.COUNT) for signal, n in counts.items()]
    return records


def steady(rate):
    return lambda t: rate


def daily(peak):
    """A fifth as much at night."""
    return lambda t: peak * (0.6 - 0.4 * np.cos(2 * np.pi * t / DAY))


def during(spans, inside, outside):
    """`spans` are each a start and a length."""
    return lambda t: inside(t) if any(0 <= t - at < n for at, n in spans) else outside(t)


def paged(records, settings=None):
    """Each page's time, and its cause."""
    return [(p.at.timestamp() - EPOCH, p.cause) for p in pages(incidents(records, settings))]
