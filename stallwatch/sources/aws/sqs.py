"""SQS queues and MSK clusters: numbers from CloudWatch, and settings from the queues themselves."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from stallwatch.formats.mapping.labels import Labels
from stallwatch.formats.mapping.mapper import Mapper
from stallwatch.formats.names.cloudwatch import SQS, statistics_for
from stallwatch.io.drivers import driver
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.schemas.records import Record
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.aws.cloudwatch import (
    KEPT_FOR,
    LOOK_BACK,
    PRICE,
    SETTLED,
    CloudWatch,
    Metric,
    Point,
    page_span,
)
from stallwatch.sources.aws.schedule import Schedule
from stallwatch.sources.aws.sqs_queues import SqsQueues
from stallwatch.sources.backfill import Estimate, Trial, by_sampling
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import (
    CONNECT_TIMEOUT,
    READ_TIMEOUT,
    Poller,
    ReadRequest,
    estimate_backfill,
    read_once,
)

log = logging.getLogger(__name__)

DISCOVER_EVERY = 10 * MINUTE
_REFUSALS = ("AccessDenied", "InvalidClientTokenId", "Signature", "ExpiredToken", "Unrecognized")


class Sqs(Poller):
    start: float
    gapless = True
    delay = MINUTE + SETTLED

    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=MINUTE)
        address = self.address
        self._boto, self._core = driver(address, "boto3", "sqs"), driver(address, "botocore", "sqs")
        self._queues, self._msk = address.globs("queues", "*"), address.globs("msk", "")
        self._profile, self._endpoint = address.take("profile"), address.take("endpoint")
        address.refuse_unknown_options()
        if not address.host or address.server != address.host or address.path.strip("/"):
            raise address.mistake("write sqs://REGION, and choose queues with ?queues=orders-*")
        earliest = time.time() - KEPT_FOR
        self.start = request.start() if self.cursor is None else self._resumed(earliest)
        if self.start < earliest - MINUTE:
            raise address.mistake("CloudWatch keeps one-minute points for 15 days; shorten --since")
        self._mapper = Mapper(self.input)
        self._account = ""
        self._metrics: list[Metric] = []
        self._discovered = -math.inf
        self._schedule = Schedule(self.interval)

    def check(self) -> None:
        with self._mistakes():
            self._connect()
            self._cloudwatch.check()
            self._sqs.urls()

    def poll(self) -> Iterator[list[Record]]:
        with self._mistakes():
            self._connect()
            start = self.start if self.cursor is None else self._resumed(self.start)
            described, discovered, began = [], self._discovered, time.time()
            if began - discovered >= DISCOVER_EVERY:
                ts = self.cursor["until"] if self.cursor else start
                described = self.counted(self._sqs.described(self._discover(ts), ts), "SQS API")
                discovered = time.time()
            for points, reached in self._pages(start, time.time()):
                records = self._samples(points)
                self.request.tally.formats["CloudWatch API"] += 1
                self.cursor = {"until": reached, "sent": dict(self._cloudwatch.sent)}
                if records and not self.request.live:  # a replay begins with its first metric
                    described = [replace(r, ts=max(r.ts, records[0].ts)) for r in described]
                if records or self.request.live or reached >= began:
                    records, described, self._discovered = described + records, [], discovered
                yield records

    def estimates(self, trial: Trial) -> Iterator[Estimate]:
        def read_until(end: float) -> tuple[list[Record], float]:
            span = min(2 * HOUR, page_span(len(self._metrics)))
            return self._samples(self._cloudwatch.points(self._metrics, end - span, end)), span

        with self._mistakes():
            self._discover(self.start)
            yield from by_sampling(read_until, trial)

    def close(self) -> None:
        """boto3 replaces broken connections by itself."""

    def _pages(self, start: float, now: float) -> Iterator[tuple[list[Point], float]]:
        """New and final points from `start` on, and the time that each page reaches."""
        span, start = page_span(len(self._metrics)), start // MINUTE * MINUTE
        is_present = self.cursor is not None and now - start <= HOUR
        while start < now:
            end = min(start + span, now)
            if is_present:
                points = self._due_points(start, end)
            else:
                points = self._cloudwatch.points(self._metrics, start, end)
            yield self._cloudwatch.final(points, start, now), end
            start = end

    def _due_points(self, start: float, end: float) -> list[Point]:
        due = self._schedule.next_poll(self._metrics)
        points = self._cloudwatch.points(due, start, end)
        unusual, asked = self._schedule.observe(due, points), set(due)
        rest = [m for m in self._metrics if m.queue in unusual and m not in asked]
        return points + self._cloudwatch.points(rest, start, end)

    def _samples(self, points: list[Point]) -> list[Record]:
        series = defaultdict(list)
        for metric, ts, value in points:
            series[metric].append((ts, value))
        records: list[Record] = []
        for (namespace, name, dimensions, _), own in series.items():
            records += self.decoder.cloudwatch(
                f"{namespace} {name}", dict(dimensions), self.cluster, own
            )
        return sorted(records, key=attrgetter("ts"))

    def _resumed(self, earliest: float) -> float:
        return max(earliest, float(self.cursor["until"]) - LOOK_BACK)

    def _connect(self) -> None:
        if self._account:
            return
        session = self._boto.Session(profile_name=self._profile or None)
        client = partial(
            session.client,
            region_name=self.address.host,
            endpoint_url=self._endpoint or None,
            config=self._core.config.Config(
                connect_timeout=CONNECT_TIMEOUT,
                read_timeout=READ_TIMEOUT,
                retries={"mode": "standard", "total_max_attempts": 2},
            ),
        )
        self._cloudwatch = CloudWatch(
            client("cloudwatch"), self.cursor["sent"] if self.cursor else {}
        )
        sqs = client("sqs")
        self._account = client("sts").get_caller_identity()["Account"]
        self.cluster = self.address.stated_cluster or f"{self._account}/{self.address.host}"
        self._sqs = SqsQueues(sqs, self._queues, self.cluster, self.request.tally)

    def _discover(self, ts: float) -> dict[str, str]:
        """Chooses the metrics to read from `ts` on, and returns the queues' URLs."""
        urls = self._sqs.urls()
        # The past has queues that are gone. A service pays for no metric that has gone quiet.
        recent = self.request.live and time.time() - ts < 2 * HOUR
        names = set(urls)
        if self._queues:
            listed = self._cloudwatch.listed("AWS/SQS", recent)
            names.update(
                filter(self._queues.match, (found.get("QueueName", "") for _, found in listed))
            )
        wanted = [
            ("AWS/SQS", each, {"QueueName": name}) for name in names for each in _needed(name)
        ]
        for name, found in self._cloudwatch.listed("AWS/Kafka", recent) if self._msk else ():
            if self._msk.match(found.get("Cluster Name", "")):
                wanted.append(("AWS/Kafka", name, found))
        is_first = not self._metrics
        self._metrics = sorted({metric for each in wanted if (metric := self._metric(*each))})
        if not self._metrics:
            raise LookupError(
                f"account {self._account} has no such queue or cluster in this region"
            )
        if is_first:
            self._tell_cost(time.time() - ts)
        return urls

    def _tell_cost(self, past: float) -> None:
        metrics = len(self._metrics)
        once = math.ceil(past / page_span(metrics)) * metrics * PRICE
        monthly = self._schedule.calm_share(self._metrics) * 30 * DAY / self.interval * PRICE
        # A first run sizes its past with a poller of its own, and a note is told only once.
        tell = self.request.tally.note if self.request.live else log.info
        if self.request.live:
            tell(
                f"{self.address.name}: AWS will charge about ${monthly:,.2f} a month for polling "
                f"{count(metrics, 'metric')}: less for idle queues, more during trouble"
            )
        if self.cursor is None:
            cost = f"costs about ${max(once, 0.01):,.2f}"
            tell(f"{self.address.name}: reading {duration(past)} of its past {cost}")

    def _metric(self, namespace: str, name: str, dimensions: dict[str, str]) -> Metric | None:
        row = self._mapper.row_for(f"{namespace} {name}", Labels(dimensions))
        which = tuple(dimensions.items())
        return Metric(namespace, name, which, statistics_for(row)[0]) if row else None

    @contextmanager
    def _mistakes(self) -> Iterator[None]:
        errors: Any = self._core.exceptions
        try:
            yield
        except errors.ClientError as error:
            if error.response.get("Error", {}).get("Code", "").startswith(_REFUSALS):
                raise self.address.mistake(f"{error} (docs/sources.md lists the actions)") from None
            raise
        except (
            errors.NoCredentialsError,
            errors.PartialCredentialsError,
            errors.ProfileNotFound,
            errors.InvalidRegionError,
        ) as error:
            raise self.address.mistake(f"{error}; set up AWS as for its own CLI") from None


def _needed(queue: str) -> list[str]:
    """Nothing is judged by delayed messages, and by empty receives only a blocked FIFO group."""
    useless = {Queue.DELAYED} if queue.endswith(".fifo") else {Queue.DELAYED, Queue.EMPTY_POLLS}
    return [row.name for row in SQS if row.signal not in useless]


history, follow = partial(read_once, Sqs), partial(PolledFeed, Sqs)
estimates = partial(estimate_backfill, Sqs)
