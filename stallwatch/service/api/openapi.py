"""What an endpoint is. The server's routes and the OpenAPI document are both made from these."""

import re
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, NamedTuple

from msgspec import Struct, json
from starlette.requests import Request
from starlette.responses import Response

PREFIX = "/api/v1"


class Problem(Struct):
    error: str


class ApiError(Exception):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(words)
        self.status = status

    def response(self) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == HTTPStatus.UNAUTHORIZED else None
        return Response(json.encode(Problem(str(self))), self.status, headers, "application/json")


class Call(NamedTuple):
    path: Mapping[str, str]
    query: Mapping[str, str]
    body: Any
    request: Request


class Endpoint(NamedTuple):
    method: str
    path: str
    summary: str
    handle: Callable[[Call], object]
    """Returns a Response, or else what msgspec can encode."""
    returns: Any
    """Its type. `str` stands for CSV."""
    body: Any = None
    query: Mapping[str, str] = {}
    """What each parameter means."""
    is_open: bool = False
    """Whether it needs no token, whatever the settings."""


def document(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    types = list(
        dict.fromkeys([Problem, *(t for e in endpoints for t in (e.returns, e.body) if t)])
    )
    found, components = json.schema_components(types, ref_template="#/components/schemas/{name}")
    contents = {
        each: {"text/csv" if each is str else "application/json": {"schema": schema}}
        for each, schema in zip(types, found, strict=True)
    }
    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints:
        paths.setdefault(PREFIX + each.path, {})[each.method.lower()] = _operation(each, contents)
    return {
        "openapi": "3.1.0",
        "info": {"title": "stallwatch", "version": version("stallwatch")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, contents: Mapping[Any, Any]) -> dict[str, Any]:
    text = {"schema": {"type": "string"}}
    in_path = [
        {"name": name, "in": "path", "required": True, **text}
        for name in re.findall(r"{(\w+)}", endpoint.path)
    ]
    in_query = [
        {"name": name, "in": "query", "description": words, **text}
        for name, words in endpoint.query.items()
    ]
    token: list[dict[str, list[str]]] = [{"token": []}]
    operation: dict[str, Any] = {
        "summary": endpoint.summary,
        "parameters": in_path + in_query,
        "security": [] if endpoint.is_open else [{}, *token] if endpoint.method == "GET" else token,
        "responses": {
            "200": {"description": "Done.", "content": contents[endpoint.returns]},
            "4XX": {"description": "Refused, and why.", "content": contents[Problem]},
        },
    }
    if endpoint.body:
        operation["requestBody"] = {"content": contents[endpoint.body]}
    return operation
