"""How often attempts fail, against how often they usually do."""

from collections.abc import Callable, Sequence
from math import log, sqrt

from msgspec import Struct

from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.series.queue.frames import Frame, KindTally, Span

Counts = Callable[[Frame], tuple[float, float]]  # failed and finished attempts

RETRIES = 4  # without job ids, this many failures may be one job's, so they count for less
ABOVE_USUAL = 0.08
MOSTLY = 0.4
SURE = 14  # a log-likelihood: about one chance in a million


def all_kinds(frame: Frame) -> tuple[float, float]:
    again = 0.0
    for tally in frame.kinds.values() if frame.failed and frame.kinds else ():
        again += tally.failed_again
    return (frame.failed or 0) - again, (frame.finished or 0) - again


def one_kind(kind: str) -> Counts:
    def counts(frame: Frame) -> tuple[float, float]:
        tally = frame.kinds.get(kind) or KindTally()
        return tally.failed - tally.failed_again, tally.finished - tally.failed_again

    return counts


def too_many(usual: float | None, policy: Policy) -> float:
    """The failure share that is a fault. One bad job in a hundred, retried, stays below it."""
    if policy.failure_share:
        return policy.failure_share
    if usual is None:
        return 0.25
    return usual + ABOVE_USUAL if usual < 2 * ABOVE_USUAL else min(1.5 * usual, (1 + usual) / 2)


def are_few(frame: Frame, policy: Policy) -> bool:
    """Too few to be a fault, whatever is usual. Not so if they may all be of one kind."""
    share = policy.failure_share or ABOVE_USUAL
    return not frame.kinds and (frame.failed or 0) <= share * (frame.finished or 0)


def failing_span(
    frames: Sequence[Frame],
    counts: Counts,
    usual: float | None,
    policy: Policy,
    by_job: bool,
    at_once: bool = False,
) -> Span | None:
    """The frames up to now in which too many attempts failed, for a pause or `at_once`."""
    limit, least = too_many(usual, policy), 0 if at_once else policy.pause
    score = best = 0.0
    onset = latest = -1
    for index in range(len(frames) - 1, -1, -1):
        failed, finished = counts(frames[index])
        score += failed - limit * finished
        if latest < 0 and failed > limit * finished:
            latest = index
        if score > best:
            best, onset = score, index
        elif score < best - max(1, best / 2):
            break
    if onset < 0 or frames[latest].end - frames[onset].start < least:
        return None
    span = Span(frames[onset : latest + 1])
    parts = [_sum(part, counts) for part in span.thirds()]
    failed, finished = _sum(span, counts)
    if finished <= 0 or any(part[0] < limit * part[1] for part in parts):
        return None  # separate blips
    if len(parts) == 1 and failed < finished / 2:
        return None  # one long frame can hold a short blip
    clump = 1 if by_job else RETRIES
    return span if _beyond_chance(failed, finished, usual, limit, clump) else None


def _sum(span: Span, counts: Counts) -> tuple[float, float]:
    pairs = [counts(frame) for frame in span.frames]
    return sum(failed for failed, _ in pairs), sum(finished for _, finished in pairs)


def _beyond_chance(
    failed: float, finished: float, usual: float | None, limit: float, clump: float
) -> bool:
    if failed - limit * finished >= 4 * sqrt(clump * max(failed, 1)):
        return True
    share = min(failed / finished, 0.999)
    base = 0.1 if usual is None else min(max(usual, 0.02), 0.99)
    surprise = share * log(share / base) + (1 - share) * log((1 - share) / (1 - base))
    return share >= MOSTLY and finished * surprise >= SURE * clump


class Streak(Struct, array_like=True):
    """One kind's failures since its last success. It outlasts the frames, for rare kinds."""

    since: float
    until: float
    tally: KindTally


def update_streaks(streaks: dict[str, Streak], frame: Frame) -> None:
    for kind, tally in frame.kinds.items():
        if tally.finished - tally.failed > 0.01:  # slicing leaves fractions
            streaks.pop(kind, None)
        elif tally.failed:
            streak = streaks.setdefault(kind, Streak(frame.start, frame.end, KindTally()))
            streak.until = frame.end
            streak.tally.add(tally)
    for kind, streak in list(streaks.items()):
        if streak.until < frame.end - 6 * HOUR:
            del streaks[kind]
