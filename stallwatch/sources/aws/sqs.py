"""SQS queues and MSK clusters: numbers from CloudWatch, and settings from the queues themselves."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from stallwatch.formats.mapping.labels import Labels
from stallwatch.formats.mapping.mapper import Mapper
from stallwatch.formats.names.cloudwatch import SQS, statistics_for
from stallwatch.io.drivers import driver
from stallwatch.schemas.policy import HOUR, MINUTE
from stallwatch.schemas.records import Record, Sample
from stallwatch.sources.aws.cloudwatch import KEPT_FOR, LATEST, CloudWatch, Metric
from stallwatch.sources.aws.sqs_queues import SqsQueues
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import CONNECT_TIMEOUT, READ_TIMEOUT, Poller, ReadRequest, read_once

SURVEY_EVERY = 10 * MINUTE
_REFUSALS = ("AccessDenied", "InvalidClientTokenId", "Signature", "ExpiredToken", "Unrecognized")
_KEYS = {"sum": "sum", "maximum": "max", "average": "average"}


class Sqs(Poller):
    start: float
    gapless = True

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
        self._surveyed = -math.inf

    def check(self) -> None:
        with self._mistakes():
            self._connect()
            self._cloudwatch.check()
            self._sqs.urls()

    def poll(self) -> Iterator[list[Record]]:
        with self._mistakes():
            self._connect()
            start = self.start if self.cursor is None else self._resumed(self.start)
            described, surveyed, began = [], self._surveyed, time.time()
            if began - surveyed >= SURVEY_EVERY:
                described = self._survey(self.cursor["until"] if self.cursor else start)
                surveyed = time.time()
            for points, reached in self._cloudwatch.pages(self._metrics, start):
                records: list[Record] = [*filter(None, (self._sample(*point) for point in points))]
                self.request.tally.formats["CloudWatch API"] += 1
                self.cursor = {"until": reached, "sent": dict(self._cloudwatch.sent)}
                if records and not self.request.live:  # a replay begins with its first metric
                    described = [replace(r, ts=max(r.ts, records[0].ts)) for r in described]
                if records or self.request.live or reached >= began:
                    records, described, self._surveyed = described + records, [], surveyed
                yield records

    def close(self) -> None:
        """boto3 replaces broken connections by itself."""

    def _resumed(self, earliest: float) -> float:
        return max(earliest, float(self.cursor["until"]) - LATEST)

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

    def _survey(self, ts: float) -> list[Record]:
        """Chooses the metrics to read, and describes the queues."""
        urls = self._sqs.urls()
        # The past has queues that are gone. A service pays for no metric that has gone quiet.
        recent = self.request.live and time.time() - ts < 2 * HOUR
        names = set(urls)
        if self._queues:
            listed = self._cloudwatch.listed("AWS/SQS", recent)
            names.update(
                filter(self._queues.match, (found.get("QueueName", "") for _, found in listed))
            )
        wanted = [("AWS/SQS", row.name, {"QueueName": name}) for name in names for row in SQS]
        for name, found in self._cloudwatch.listed("AWS/Kafka", recent) if self._msk else ():
            if self._msk.match(found.get("Cluster Name", "")):
                wanted.append(("AWS/Kafka", name, found))
        self._metrics = sorted({metric for each in wanted if (metric := self._metric(*each))})
        if not self._metrics:
            raise LookupError(
                f"account {self._account} has no such queue or cluster in this region"
            )
        return self.counted(self._sqs.described(urls, ts), "SQS API")

    def _metric(self, namespace: str, name: str, dimensions: dict[str, str]) -> Metric | None:
        row = self._mapper.row_for(f"{namespace} {name}", Labels(dimensions))
        which = tuple(dimensions.items())
        return Metric(namespace, name, which, statistics_for(row)[0]) if row else None

    def _sample(self, metric: Metric, ts: float, value: float) -> Sample | None:
        namespace, name, dimensions, statistic = metric
        statistics = {_KEYS[statistic]: value}
        return self.decoder.cloudwatch(
            namespace, name, dict(dimensions), self.cluster, ts, statistics
        )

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


history, follow = partial(read_once, Sqs), partial(PolledFeed, Sqs)
