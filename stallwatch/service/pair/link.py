"""Gossip over HTTP. Each copy asks and answers, so the link holds if either direction does."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from msgspec import DecodeError, msgpack
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from stallwatch.flows.control import Control
from stallwatch.schemas.errors import UserError
from stallwatch.service.pair.client import CHECKPOINT, GOSSIP, TERMS, PartnerClient
from stallwatch.service.pair.gossip import Gossip
from stallwatch.service.pair.pair import Pair
from stallwatch.service.pair.partner import FAILURES_TO_LOSE, LOST_AFTER
from stallwatch.service.pair.seed import Terms, own_checkpoint
from stallwatch.service.pair.signing import CHANGED, HEADER, ITSELF, UnprovenError

EVERY = 1.0
TIMEOUT = LOST_AFTER / FAILURES_TO_LOSE
MOST_BYTES = 2**30  # of gossip, which takes about 3 kB for each incident that is open or pending


class Link:
    def __init__(self, pair: Pair, client: PartnerClient, terms: Terms, control: Control) -> None:
        self._pair, self._client, self._terms, self._control = pair, client, terms, control
        self._closing = threading.Event()

    @contextmanager
    def gossiping(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        try:
            yield
        finally:  # once more, so that the partner knows of the last deliveries
            self._closing.set()
            self._pair.has_news.set()
            thread.join(EVERY)

    def _run(self) -> None:
        is_answered = is_closing = False
        try:
            while not is_closing:
                self._pair.has_news.clear()
                is_closing = self._closing.is_set()
                is_answered = self._exchange(is_greeting=not is_answered)
                (self._pair.has_news if is_answered else self._closing).wait(EVERY)
        except Exception as error:
            self._control.fail(error)

    def _exchange(self, is_greeting: bool) -> bool:
        pair = self._pair
        try:
            answer = self._client.ask(GOSSIP, msgpack.encode(pair.compose(is_greeting)), TIMEOUT)
            gossip = msgpack.decode(answer, type=Gossip)
            pair.receive(gossip)
        except DecodeError:
            pair.miss("its release is not compatible with this one")
        except OSError as error:
            pair.miss(str(error))
        else:
            if not (is_greeting or pair.partner.is_linked):
                pair.miss("it answers too slowly")
            if is_greeting or gossip.entries:
                pair.has_news.set()  # it waits for the acknowledgement
            return True
        return False

    def routes(self) -> list[Route]:
        return [
            self._route(GOSSIP, self._answer),
            self._route(TERMS, lambda _: self._terms),
            self._route(CHECKPOINT, lambda _: own_checkpoint(self._control)),
        ]

    def _route(self, path: str, answer: Callable[[bytes], object]) -> Route:
        signer = self._client.signer

        def respond(body: bytes, signature: str) -> Response:
            body = msgpack.encode(answer(body))
            return Response(body, headers={HEADER: signer.sign(signature, body)})

        async def endpoint(request: Request) -> Response:
            signature = request.headers.get(HEADER, "")
            try:
                promise = signer.verify(path, signature)
                if request.headers.get("Content-Length") != str(promise.length):
                    raise UnprovenError(CHANGED)
                body = promise.checked(await request.body())
                return await run_in_threadpool(respond, body, signature)
            except UnprovenError as error:
                return PlainTextResponse(str(error), HTTPStatus.UNAUTHORIZED)
            except (DecodeError, ClientDisconnect):
                return Response(status_code=HTTPStatus.BAD_REQUEST)
            except UserError as error:  # the journal cannot be written
                self._control.fail(error)
            except TimeoutError:  # for a checkpoint
                pass
            return Response(status_code=HTTPStatus.SERVICE_UNAVAILABLE)

        return Route(
            path, endpoint, methods=["POST"], include_in_schema=False, max_body_size=MOST_BYTES
        )

    def _answer(self, body: bytes) -> Gossip:
        gossip = msgpack.decode(body, type=Gossip)
        if gossip.session == self._pair.partner.session:
            raise UnprovenError(ITSELF)
        self._pair.receive(gossip)
        return self._pair.compose()
