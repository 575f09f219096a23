"""One /metrics page, read again and again."""

import time
from collections.abc import Iterator
from functools import partial

from stallwatch.schemas.records import Record
from stallwatch.sources.http_client import HttpClient
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import LOST_ITS_SERIES, Poller, ReadRequest, read_once


class Scrape(Poller):
    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=15)
        self._http = HttpClient(request)

    def check(self) -> None:
        self._page()

    def poll(self) -> Iterator[list[Record]]:
        now = time.time()
        records = self.decoder.message(self._page(), self.address.name, now, self.address.server)
        if records:
            self.cursor = {"had_series": True}
        elif self.cursor:
            raise ConnectionError(LOST_ITS_SERIES)
        yield records

    def close(self) -> None:
        self._http.close()

    def _page(self) -> bytes:
        status, body = self._http.send(self.address.path, self.address.rest)
        if status != 200:
            raise ConnectionError(f"the server answered HTTP {status}")
        if body.lstrip().startswith(b"<"):
            raise self.address.mistake(
                "this is a web page, not metrics; add the path, such as /metrics, "
                "or write prometheus+http:// for a Prometheus server"
            )
        return body


history, follow = partial(read_once, Scrape), partial(PolledFeed, Scrape)
