"""Seeded input of any size: SQS queues as CloudWatch Metric Streams, and job events."""

import random
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from pathlib import Path

from backports import zstd

START = 1_767_571_200
METRICS = (
    "NumberOfMessagesSent",
    "NumberOfMessagesReceived",
    "NumberOfMessagesDeleted",
    "ApproximateNumberOfMessagesVisible",
    "ApproximateNumberOfMessagesNotVisible",
    "ApproximateAgeOfOldestMessage",
)
_LINES = "".join(
    '{"metric_stream_name":"queues","account_id":"%(account)012d","region":"eu-west-1",'
    f'"namespace":"AWS/SQS","metric_name":"{metric}","dimensions":{{"QueueName":"q-%(queue)d"}},'
    f'"timestamp":%(ms)d,"value":{{"max":%({n})d.0,"min":0.0,"sum":%({n})d.0,"count":1.0}},'
    '"unit":"Count"}\n'
    for n, metric in enumerate(METRICS)
)
_EVENT = (
    '{"ts":%.3f,"event":"%s","cluster":"app-%d","job":"%d","queue":"mail","kind":"Kind%d"'
    ',"attempt":1,"worker":"w%d"}\n'
)
QUEUES_AN_ACCOUNT = 100
STALL = 900  # seconds


class Queues:
    """Busy and noisy. The consumers of those in `stops` are away for 15 minutes from that time."""

    def __init__(self, period: float, stops: Mapping[int, float]) -> None:
        self._period, self._stops, self._dice = period, stops, random.Random(1).random

    def lines(self, queue: int, at: float) -> bytes:
        dice, usual = self._dice, (50 + queue * 37 % 500) * self._period / 10
        sent = int(usual * (0.9 + 0.2 * dice()))
        values = [sent, sent + int(1.1 * dice()), sent, 5 * dice(), 2 + 6 * dice(), 2 * dice()]
        if 0 < (stopped := at - self._stops.get(queue, inf)) <= STALL:
            values[1:] = 0, 0, usual * stopped / self._period, 0, stopped
        fields = {"account": queue // QUEUES_AN_ACCOUNT, "queue": queue, "ms": at * 1000}
        return (_LINES % (fields | dict(zip("012345", values, strict=True)))).encode()


def sqs_minutes(queues: int, minutes: int, start: int = START) -> Iterator[tuple[int, int, bytes]]:
    """Each queue's lines, minute by minute. One in a hundred stalls halfway."""
    fleet = Queues(60, dict.fromkeys(range(0, queues, QUEUES_AN_ACCOUNT), start + 30 * minutes))
    for at in range(start, start + 60 * minutes, 60):
        for queue in range(queues):
            yield queue, at, fleet.lines(queue, at)


def jobs(queues: int, a_second: float, seconds: float, start: float = START) -> Iterator[bytes]:
    for n in range(round(a_second * seconds)):
        at = start + n / a_second
        for queue in range(queues):
            for delay, event in ((0, "queued"), (0.05, "started"), (0.4, "succeeded")):
                yield (_EVENT % (at + delay, event, queue, at * 1000, n % 5, n % 20)).encode()


def write(path: Path, chunks: Iterable[bytes]) -> Path:
    with zstd.open(path, "wb") if path.suffix == ".zst" else path.open("wb") as file:
        file.writelines(chunks)
    return path
