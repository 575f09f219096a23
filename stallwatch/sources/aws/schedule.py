"""Which of an SQS queue's metrics to ask for at each poll, since AWS charges for every one.

A call returns all the minutes that were skipped, so nothing is lost: it only comes later. A calm
queue is read in full at every fourth poll, and halfway between only the metrics in which trouble
first shows. So the first bad minute is seen at most one poll late, and from then on the queue is
read at every poll. A page takes two such minutes or more, and the second is on time.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from math import sqrt
from statistics import median

from stallwatch.schemas.policy import MINUTE
from stallwatch.sources.aws.cloudwatch import Metric, Point

AGE, VISIBLE = "ApproximateAgeOfOldestMessage", "ApproximateNumberOfMessagesVisible"
SENT, RECEIVED, DELETED = (f"NumberOfMessages{each}" for each in ("Sent", "Received", "Deleted"))
CYCLE = 4  # polls, at one a minute
RECENT = 3  # points, which cover those that a calm queue's polls skip
SHORT_WAIT = MINUTE  # an age below this is no reason for a page at this poll or the next
NOISE = 3  # standard deviations of a count of independent events

Minutes = dict[float, float]  # values by time, oldest first


class Activity(Enum):
    ASLEEP = "asleep"  # SQS sends no metrics after six idle hours
    IDLE = "idle"
    CALM = "calm"
    UNUSUAL = "unusual"


_FIRST_SIGNS = {
    Activity.ASLEEP: (VISIBLE, SENT),
    Activity.IDLE: (VISIBLE,),
    Activity.CALM: (AGE, RECEIVED, DELETED),
}


class Schedule:
    def __init__(self, interval: float) -> None:
        # Polls that are far apart already skip minutes, and to skip more would look like silence.
        self._cycle = CYCLE if interval <= MINUTE else 1
        self._polls = 0
        self._activity: dict[str, Activity] = {}

    def next_poll(self, metrics: list[Metric]) -> list[Metric]:
        self._polls += 1
        return [m for m in metrics if self._is_due(m, self._activity.get(m.queue), self._polls)]

    def calm_share(self, metrics: list[Metric]) -> float:
        """How many are asked for at the average poll, while every queue is busy and calm."""
        due = (
            self._is_due(metric, Activity.CALM if metric.queue else None, poll)
            for metric in metrics
            for poll in range(self._cycle)
        )
        return sum(due) / self._cycle

    def observe(self, asked: list[Metric], points: Iterable[Point]) -> set[str]:
        """Returns the queues that are to be read in full."""
        queues: dict[str, dict[str, Minutes]] = defaultdict(dict)
        for metric in asked:
            queues[metric.queue][metric.name] = {}
        for metric, ts, value in points:
            queues[metric.queue][metric.name][ts] = value
        queues.pop("", None)  # MSK's metrics, which are read at every poll
        self._activity |= {queue: activity_of(series) for queue, series in queues.items()}
        return {queue for queue in queues if self._activity[queue] is Activity.UNUSUAL}

    def _is_due(self, metric: Metric, activity: Activity | None, poll: int) -> bool:
        if activity is None or activity is Activity.UNUSUAL:
            return True
        if poll % self._cycle == 0 and activity is not Activity.ASLEEP:
            return True
        return 2 * poll % self._cycle == 0 and metric.name in _FIRST_SIGNS[activity]


def activity_of(series: dict[str, Minutes]) -> Activity:
    """From the metrics that were asked for. It errs towards unusual, which only costs money."""
    if not any(series.values()):
        return Activity.ASLEEP
    if any(0 < len(minutes) <= RECENT for minutes in series.values()):
        return Activity.UNUSUAL  # it has just woken
    visible, age, deleted = (
        list(series.get(name, {}).values()) for name in (VISIBLE, AGE, DELETED)
    )
    if not any(deleted[:-RECENT]):
        # Nothing has been taking its messages, as with a dead-letter queue.
        was_flat = len(set(visible[:-RECENT])) <= 1
        if was_flat and len(set(visible)) > 1:
            return Activity.UNUSUAL
        return Activity.IDLE if was_flat and VISIBLE in series else Activity.CALM
    if _waits_longer(age) or _deletes_less(deleted) or _fails_more(series):
        return Activity.UNUSUAL
    return Activity.CALM


def _waits_longer(age: list[float]) -> bool:
    earlier = age[:-RECENT]
    if not earlier or age[-1] < SHORT_WAIT:
        return False
    # An earlier outage hides a new one from the maximum, but not from the median.
    is_climbing = age[-1] > age[-2] > 2 * median(earlier)
    return is_climbing or age[-1] > max(earlier)


def _deletes_less(deleted: list[float]) -> bool:
    """The newest minute may still be filling, so only a zero there tells anything."""
    usual = median(deleted[:-RECENT])
    least = min(deleted[-RECENT:-1]) if deleted[-1] else 0
    return least < min(usual / 2, usual - NOISE * sqrt(usual))


def _fails_more(series: dict[str, Minutes]) -> bool:
    received, deleted = series.get(RECEIVED, {}), series[DELETED]
    kept = [(count - deleted[ts], count) for ts, count in received.items() if ts in deleted]
    if len(kept) <= RECENT:
        return False
    usual = median(excess for excess, _ in kept[:-RECENT])
    excess, count = map(sum, zip(*kept[-RECENT:], strict=True))
    return bool(excess - RECENT * usual > NOISE * sqrt(count))
