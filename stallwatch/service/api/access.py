"""Who may read and write.

A write needs a header that no other site can make a browser send. The login's cookie only reads,
since a browser also gives it to every other port of the same host.
"""

import hmac
import re
import time
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from stallwatch.schemas.policy import WEEK
from stallwatch.schemas.settings import Settings
from stallwatch.service.api.openapi import ApiError

COOKIE = "stallwatch"
LOGIN_LASTS = int(WEEK)


class Access:
    def __init__(self, token: str, settings: Settings) -> None:
        self._token, self._is_private = token.encode(errors="replace"), settings.read_needs_token
        self._public = urlsplit((settings.public_url or "").lower())

    def check_read(self, request: Request) -> None:
        if self._is_private and not self._is_session(request.cookies.get(COOKIE, ""), "read"):
            self._check_bearer(request)

    def check_write(self, request: Request) -> None:
        self._check_bearer(request)
        self.check_origin(request)

    def check_host(self, request: Request) -> None:
        """A web site can point its own name at loopback, and then read what we show there."""
        host = request.headers.get("Host", "localhost").lower()
        is_own = re.fullmatch(r"(localhost|[0-9.]+|\[.*])(:[0-9]+)?", host)
        if request.app.state.is_on_loopback and not is_own and host != self._public.netloc:
            raise ApiError(HTTPStatus.FORBIDDEN, "ask for localhost, an IP address or public_url")

    def check_origin(self, request: Request) -> None:
        headers = request.headers
        if "Origin" not in headers or headers.get("Sec-Fetch-Site") == "same-origin":
            return
        own = {headers.get("Host", "").lower(), self._public.netloc} - {""}
        if headers["Origin"].lower().partition("://")[2] not in own:
            raise ApiError(HTTPStatus.FORBIDDEN, "another site's page cannot act here")

    def log_in(self, token: str, request: Request, response: Response) -> str:
        """Gives the response a cookie that reads, and returns a bearer token that also writes."""
        if not self._is_token(token):
            raise ApiError(HTTPStatus.UNAUTHORIZED, "that is not the service's token")
        until = str(int(time.time()) + LOGIN_LASTS)
        response.set_cookie(
            COOKIE,
            self._session(until, "read"),
            max_age=LOGIN_LASTS,
            httponly=True,
            secure=request.headers.get("Origin", request.url.scheme).startswith("https"),
            samesite="lax",  # so that the link in a notification opens its page
        )
        return self._session(until, "write")

    def guarding(self, route: Route) -> Route:
        """For a route outside the API. Where it needs the token, a browser is asked for it."""
        inner: ASGIApp = route.app
        is_page = route.path == "/"

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            request, answer = Request(scope), inner
            try:
                if is_page:
                    self.check_host(request)
                self.check_read(request)
            except ApiError as error:
                answer = error.response()
                if is_page and error.status == HTTPStatus.UNAUTHORIZED:
                    form = files(__package__).joinpath("login.html").read_bytes()
                    answer = HTMLResponse(form, error.status)
            await answer(scope, receive, send)

        route.app = guarded
        return route

    def _check_bearer(self, request: Request) -> None:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise ApiError(HTTPStatus.UNAUTHORIZED, "send the token as `Authorization: Bearer ...`")
        if not (self._is_token(given) or self._is_session(given.strip(), "write")):
            raise ApiError(HTTPStatus.UNAUTHORIZED, "the token is wrong, or the login is over")

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(errors="replace"), self._token)

    def _session(self, until: str, right: str) -> str:
        signature = hmac.digest(self._token, f"login {right} {until}".encode(), "sha256")
        return f"{until}.{signature.hex()}"

    def _is_session(self, given: str, right: str) -> bool:
        found = re.fullmatch(r"([0-9]{1,12})\.[0-9a-f]+", given)
        if found is None or int(found[1]) < time.time():
            return False
        return hmac.compare_digest(given, self._session(found[1], right))
