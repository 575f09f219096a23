"""The calls that we make to Prometheus, or to a server that speaks its query API."""

import re
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct, field

from stallwatch.sources.http_client import HttpClient, TooLargeError
from stallwatch.sources.poller import ReadRequest

_T = TypeVar("_T")
# Prometheus says 422 or 503 and Mimir 400 or 422, so the words tell more than the status does.
_LIMIT = re.compile(r"too many|too large|exceed|limit|timed out|timeout|deadline", re.IGNORECASE)
_ABOUT_THE_QUERY = ("PromQL info", "PromQL warning")  # which come among the warnings too


class RawSeries(Struct):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []  # a native histogram has none


class _Matrix(Struct):
    result: list[RawSeries]


class _Reply(Struct, Generic[_T]):
    data: _T
    warnings: list[str] | None = None
    is_partial: bool = field(default=False, name="isPartial")  # VictoriaMetrics' way to say it


class _Refusal(Struct):
    error: str


class ExactNamesError(Exception):
    """The server takes no pattern for `__name__`, as Google's does not. Ask again, name by name."""


class PrometheusApi:
    def __init__(self, request: ReadRequest) -> None:
        self._address = request.address
        self._http = HttpClient(request)
        self._root = request.address.path.rstrip("/").removesuffix("/api/v1") + "/api/v1"
        self._match = request.address.take("match").strip().removeprefix("{").removesuffix("}")
        self.exact_names = False
        self.warning: str | None = None
        """Why an answer was partial, as Thanos's is when a store is down. The caller clears it."""

    def names(self, start: float, end: float) -> list[str]:
        fields = [("start", f"{start:.3f}"), ("end", f"{end:.3f}")]
        path, shape = "/label/__name__/values", _Reply[list[str] | None]
        if self._match and not self.exact_names:
            with suppress(ExactNamesError):
                narrowed = [*fields, ("match[]", f'{{__name__=~".+",{self._match}}}')]
                return self._call(path, narrowed, shape, post=False) or []
        return self._call(path, fields, shape, post=False) or []

    def samples(self, names: list[str], start: float, end: float) -> list[RawSeries]:
        """As they were scraped. A range query would repeat each value for five minutes."""
        if not self.exact_names:
            with suppress(ExactNamesError):
                return self._raw(f"=~{_quoted('|'.join(map(re.escape, names)))}", start, end)
        return [raw for name in names for raw in self._raw(f"={_quoted(name)}", start, end)]

    def _raw(self, name_matcher: str, start: float, end: float) -> list[RawSeries]:
        selector = ",".join(filter(None, [f"__name__{name_matcher}", self._match]))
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
                reply = msgspec.json.decode(body, type=shape, strict=False)
            except msgspec.DecodeError:
                raise self._address.mistake(f"{self._root} is not a Prometheus query API") from None
            reasons = [w for w in reply.warnings or () if not w.startswith(_ABOUT_THE_QUERY)]
            if reasons or reply.is_partial:
                why = "; ".join(reasons) or "a storage node did not answer"
                self.warning = self._address.explain(Exception(f"data is missing: {why}"))
            return reply.data
        try:
            why = msgspec.json.decode(body, type=_Refusal).error
        except msgspec.DecodeError:
            why = ""
        if "__name__" in why and not self.exact_names and path != "/query_range":
            self.exact_names = True
            raise ExactNamesError
        if status in (413, 504) or (status != 429 and _LIMIT.search(why)):
            raise TooLargeError(why or f"HTTP {status}")
        if status == 400:
            raise self._address.mistake(f"the server rejected the query: {why or 'HTTP 400'}")
        raise ConnectionError(f"the server answered HTTP {status} {why}")


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()
