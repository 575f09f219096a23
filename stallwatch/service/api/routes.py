"""From endpoints to the server's routes: the token, the body's size and type, and errors."""

from collections.abc import Sequence
from http import HTTPStatus

from msgspec import DecodeError, Struct, json
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from stallwatch.detectors.evaluate import causes
from stallwatch.schemas.errors import UserError
from stallwatch.service.api.access import Access
from stallwatch.service.api.openapi import PREFIX, ApiError, Call, Endpoint, document

MOST_BYTES = 16 * 1024
_JSON = "application/json"
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


class Login(Struct, forbid_unknown_fields=True):
    token: str


class Session(Struct):
    """A bearer token that lasts a week."""

    session: str


def routes(endpoints: Sequence[Endpoint], access: Access) -> list[Route]:
    def log_in(call: Call) -> Response:
        access.check_origin(call.request)
        cookie = Response()
        session = Session(access.log_in(call.body.token, call.request, cookie))
        headers = {"Set-Cookie": cookie.headers["Set-Cookie"]}
        return Response(json.encode(session), headers=headers, media_type=_JSON)

    def unknown(_: Request) -> Response:
        words = f"there is no such path; see {PREFIX}/openapi.json"
        return ApiError(HTTPStatus.NOT_FOUND, words).response()

    every = [
        *endpoints,
        Endpoint("POST", "/login", "Log a browser in.", log_in, Session, Login, is_open=True),
        Endpoint("GET", "/openapi.json", "This document.", lambda _: document(every), dict),
    ]
    by_path: dict[str, dict[str, Endpoint]] = {}
    for each in every:
        by_path.setdefault(each.path, {})[each.method] = each
    return [
        *(_route(path, by_method, access) for path, by_method in by_path.items()),
        Route("/api/{rest:path}", unknown, methods=_METHODS, include_in_schema=False),
        Route("/runbooks/{cause}", _runbook, include_in_schema=False),
    ]


def _route(path: str, by_method: dict[str, Endpoint], access: Access) -> Route:
    async def answer(request: Request) -> Response:
        try:
            if endpoint := by_method.get("GET" if request.method == "HEAD" else request.method):
                return await _answer(endpoint, request, access)
        except ApiError as error:
            return error.response()
        except UserError as error:  # the state cannot be written
            return ApiError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)).response()
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        allowed = ", ".join(by_method)
        refusal = ApiError(HTTPStatus.METHOD_NOT_ALLOWED, f"this path takes {allowed}").response()
        refusal.headers["Allow"] = allowed
        return refusal

    return Route(PREFIX + path, answer, methods=_METHODS, include_in_schema=path == "/openapi.json")


async def _answer(endpoint: Endpoint, request: Request, access: Access) -> Response:
    access.check_host(request)
    if not endpoint.is_open:
        (access.check_read if endpoint.method == "GET" else access.check_write)(request)
    if unknown := request.query_params.keys() - endpoint.query.keys():
        known = ", ".join(endpoint.query) or "none"
        words = f"there is no parameter {min(unknown)[:50]!r}; this path takes {known}"
        raise ApiError(HTTPStatus.BAD_REQUEST, words)
    body = await _body(request, endpoint.body) if endpoint.body else None
    call = Call(request.path_params, request.query_params, body, request)
    result = await run_in_threadpool(endpoint.handle, call)
    if isinstance(result, Response):
        return result
    return Response(json.encode(result, enc_hook=float), media_type=_JSON)


async def _body(request: Request, shape: type) -> object:
    data = b""
    async for chunk in request.stream():
        if len(data := data + chunk) > MOST_BYTES:
            words = f"the body is over the limit of {MOST_BYTES // 1024} KiB"
            raise ApiError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, words)
    try:
        return json.decode(data.strip() or b"{}", type=shape)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ApiError(HTTPStatus.BAD_REQUEST, f"the body: {str(error)[:200]}") from None


def _runbook(request: Request) -> Response:
    name = request.path_params["cause"]
    if text := causes().runbook(name):
        return PlainTextResponse(f"# {name}\n\n{text}\n")
    return PlainTextResponse("there is no runbook of that name\n", HTTPStatus.NOT_FOUND)
