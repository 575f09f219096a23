"""What a source that must be asked has in common, and how it is read once."""

import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.io.urls import Address
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import DAY, HOUR
from stallwatch.schemas.records import DEFAULT_CLUSTER, Batch, Element, JobEvent, Record, Sample
from stallwatch.schemas.settings import Settings
from stallwatch.sources.backfill import LONGEST_BACKFILL, Estimate, Trial

CONNECT_TIMEOUT = 5
READ_TIMEOUT = 30
RETRY_WAITS = (1, 4, 15)
LOST_ITS_SERIES = "it answers, but with no series, though it had some before"


@dataclass(frozen=True)
class ReadRequest:
    """What a poller is asked to read."""

    address: Address
    settings: Settings
    tally: Tally
    since: float | None
    live: bool
    cursor: Any = None

    def start(self) -> float:
        """Unless told: a day for a replay, or an hour for a source that is followed."""
        if self.since is not None:
            return self.since
        return time.time() - (HOUR if self.live else DAY)


class Poller(ABC):
    """Raises UserError for what a person must put right, and anything else for an outage."""

    start: float | None = None
    """Where the first poll begins, for a source that has a past."""
    gapless = False
    """Whether it can still tell all that it would have told while nobody was asking."""
    delay = 0.0
    """How long after its own time a record can be had."""
    incomplete: str | None = None
    """Why the last page lacks part of what was asked for."""

    def __init__(self, request: ReadRequest, interval: float) -> None:
        self.request, self.address = request, request.address
        self.interval = self.address.seconds("interval", interval)
        stated = self.address.stated_cluster or request.settings.input.cluster
        self.cluster = stated or DEFAULT_CLUSTER
        self.busy_at = 0.0  # when a long poll last got further, by the monotonic clock
        self.input = replace(request.settings.input, cluster=stated)
        self.decoder = Decoder(self.input, request.tally)  # its own, as it runs on its own thread
        self.cursor = request.cursor
        """Plain data that covers each page by the time it is yielded. Replaced, never changed."""

    @abstractmethod
    def check(self) -> None:
        """A first, quick contact that brings mistakes to light."""

    @abstractmethod
    def poll(self) -> Iterator[Sequence[Element]]:
        """All that is new since the cursor, in pages of bounded size, oldest page first."""

    @abstractmethod
    def close(self) -> None:
        """Drops connections. A later poll makes new ones."""

    def estimates(self, trial: Trial) -> Iterator[Estimate]:
        """What its past costs, from the latest start to the earliest."""
        return iter(())

    def counted(self, records: list[Record], source_format: str) -> list[Record]:
        """Enters in the tally what did not pass through the decoder."""
        tally = self.request.tally
        tally.samples += sum(isinstance(record, Sample) for record in records)
        tally.job_events += sum(isinstance(record, JobEvent) for record in records)
        tally.formats[source_format] += 1
        return records


def read_once(
    kind: Callable[[ReadRequest], Poller],
    url: str,
    settings: Settings,
    decoder: Decoder,
    since: float | None,
) -> Iterator[Batch]:
    """The source's past, or one reading if it has none."""
    poller: Poller = kind(ReadRequest(Address(url), settings, decoder.tally, since, live=False))
    try:
        poller.check()
        for page in _with_retries(poller):
            # Work that was already open at the start must not stretch the replay back to its birth.
            early = bisect_left(page, poller.start or -inf, key=attrgetter("ts"))
            if early:
                yield Batch(page[:early], poller.start)
            if early < len(page):
                yield Batch(page[early:])
    except Exception as error:
        raise poller.address.mistake(poller.address.explain(error)) from None
    finally:
        poller.close()


def estimate_backfill(
    kind: Callable[[ReadRequest], Poller],
    url: str,
    settings: Settings,
    decoder: Decoder,
    trial: Trial,
) -> Generator[Estimate, None, None]:
    """Raises UserError for a mistake, and ConnectionError for an outage."""
    since = time.time() - LONGEST_BACKFILL
    poller: Poller = kind(ReadRequest(Address(url), settings, decoder.tally, since, live=True))
    try:
        poller.check()
        yield from poller.estimates(trial)
    except UserError as error:
        raise poller.address.mistake(poller.address.explain(error)) from None
    except Exception as error:
        raise ConnectionError(poller.address.explain(error)) from None
    finally:
        poller.close()


def _with_retries(poller: Poller) -> Iterator[list[Element]]:
    """One hiccup must not cost a week of pages. With no cursor to go on from, it fails at once."""
    waits = iter(RETRY_WAITS)
    while True:
        try:
            for page in poller.poll():
                waits = iter(RETRY_WAITS)
                yield sorted(page, key=attrgetter("ts"))
            return
        except Exception:
            if poller.cursor is None or (wait := next(waits, None)) is None:
                raise
            poller.close()
            time.sleep(wait)
