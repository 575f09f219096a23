"""The calls that we make to Prometheus, or to a server that speaks its query API."""

import re
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from stallwatch.sources.http_client import HttpClient, TooLargeError
from stallwatch.sources.poller import ReadRequest

_T = TypeVar("_T")
# Prometheus says 422 or 503 and Mimir 400 or 422, so the words tell more than the status does.
_LIMIT = re.compile(r"too many|too large|exceed|limit|timed out|timeout|deadline", re.IGNORECASE)


class RawSeries(Struct):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []  # a native histogram has none


class _Matrix(Struct):
    result: list[RawSeries]


class _Reply(Struct, Generic[_T]):
    data: _T


class _Refusal(Struct):
    error: str


class PrometheusApi:
    def __init__(self, request: ReadRequest) -> None:
        self._address = request.address
        self._http = HttpClient(request)
        self._root = request.address.path.rstrip("/").removesuffix("/api/v1") + "/api/v1"
        self._match = request.address.take("match").strip().removeprefix("{").removesuffix("}")

    def names(self, start: float, end: float) -> list[str]:
        fields = [("start", f"{start:.3f}"), ("end", f"{end:.3f}")]
        if self._match:
            fields.append(("match[]", f'{{__name__=~".+",{self._match}}}'))
        return self._call("/label/__name__/values", fields, _Reply[list[str]], post=False)

    def samples(self, names: list[str], start: float, end: float) -> list[RawSeries]:
        """As they were scraped. A range query would repeat each value for five minutes."""
        pattern = msgspec.json.encode("|".join(map(re.escape, names))).decode()
        selector = ",".join(filter(None, [f"__name__=~{pattern}", self._match]))
        query = f"{{{selector}}}[{round((end - start) * 1000) + 1}ms]"
        fields = [("query", query), ("time", f"{end:.3f}")]
        return self._call("/query", fields, _Reply[_Matrix], post=True).result

    def result(self, query: str, start: float, end: float, step: float) -> list[RawSeries]:
        times = {"start": start, "end": end, "step": step}
        fields = [("query", query), *((name, f"{at:.3f}") for name, at in times.items())]
        return self._call("/query_range", fields, _Reply[_Matrix], post=True).result

    def close(self) -> None:
        self._http.close()

    def _call(
        self, path: str, fields: list[tuple[str, str]], shape: type[_Reply[_T]], post: bool
    ) -> _T:
        status, body = self._http.send(self._root + path, fields, post)
        if status == 200:
            try:
                return msgspec.json.decode(body, type=shape, strict=False).data
            except msgspec.DecodeError:
                raise self._address.mistake(f"{self._root} is not a Prometheus query API") from None
        try:
            why = msgspec.json.decode(body, type=_Refusal).error
        except msgspec.DecodeError:
            why = ""
        if status in (413, 504) or (status != 429 and _LIMIT.search(why)):
            raise TooLargeError(why or f"HTTP {status}")
        if status == 400:
            raise self._address.mistake(f"the server rejected the query: {why or 'HTTP 400'}")
        raise ConnectionError(f"the server answered HTTP {status} {why}")
