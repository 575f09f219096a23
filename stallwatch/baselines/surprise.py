"""The one measure of surprise, and how much of it a page takes.

Surprise is in nats: minus the logarithm of the chance of seeing as much when all is as usual.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import inf, lgamma, log
from statistics import correlation

from stallwatch.schemas.policy import WEEK

TESTS = 5  # share a subject's budget: pauses, waits, arrivals, failures and dead letters


@lru_cache(maxsize=4096)
def threshold(false_pages: float, seconds_between_looks: float) -> float:
    """The surprise that chance reaches no more often than one test's share of a weekly budget."""
    return log(max(1, WEEK / seconds_between_looks * TESTS / false_pages))


def count_surprise(seen: float, expected: float, clump: float = 1) -> float:
    """Of a count, above or below its mean: the Chernoff bound of a negative binomial.

    `clump` is the variance over the mean. At 1 the events are independent, and this is Poisson's.
    """
    if expected <= 0:
        return inf if seen > 0 else 0
    if clump <= 1:
        return _x_log(seen, seen / expected) - seen + expected
    shape = expected / (clump - 1)
    whole = seen + shape
    return _x_log(seen, seen * clump / whole / (clump - 1)) + _x_log(shape, shape * clump / whole)


def share_surprise(hits: float, trials: float, usual: float, clump: float = 1) -> float:
    """Of a share, whose variance is `clump` times a binomial's, as a beta-binomial's is."""
    share = min(1, max(0, hits / trials))
    divergence = _x_log(share, share / usual) + _x_log(1 - share, (1 - share) / (1 - usual))
    return trials * divergence / clump


def trend_surprise(points: Sequence[tuple[float, float]]) -> float:
    """Of a straight line through times and values that differ, against noise about a level."""
    unexplained = 1 - correlation(*zip(*points, strict=True)) ** 2
    return (2 - len(points)) / 2 * log(unexplained) if unexplained > 0 else inf


def count_log_likelihood(seen: float, mean: float, clump: float) -> float:
    """Under a negative binomial, less the terms that do not depend on the mean."""
    if clump <= 1:
        return _x_log(seen, mean) - mean
    shape = mean / (clump - 1)
    return lgamma(seen + shape) - lgamma(shape) - shape * log(clump)


def _x_log(x: float, y: float) -> float:
    return x * log(y) if x > 0 and y > 0 else 0
