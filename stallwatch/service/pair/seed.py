"""A copy without state starts from a checkpoint of its partner, with all that that has learned."""

import logging
import time
from concurrent.futures import Future
from contextlib import suppress

from msgspec import DecodeError, Struct, msgpack

from stallwatch.flows.control import Control, States
from stallwatch.io.urls import public_name
from stallwatch.schemas.settings import Settings
from stallwatch.service.pair.client import CHECKPOINT, TERMS, PartnerClient
from stallwatch.shards.shard import SHARDS
from stallwatch.shards.snapshot import VERSION

log = logging.getLogger(__name__)

TRIES, ANSWER_SECONDS, CHECKPOINT_SECONDS = 3, 3.0, 60.0


class Terms(Struct):
    """What a checkpoint depends on."""

    version: int
    shards: int
    tick: float

    @classmethod
    def of(cls, settings: Settings) -> "Terms":
        return cls(VERSION, SHARDS, settings.time.tick)


def own_checkpoint(control: Control) -> States:
    """Raises TimeoutError if the dataflow stands still."""
    checkpoint = Future[States]()
    control.request_checkpoint(checkpoint.set_result)
    return checkpoint.result(CHECKPOINT_SECONDS)


def partners_checkpoint(client: PartnerClient, settings: Settings) -> States:
    """Empty if it gives none, as when both start for the first time."""
    name, ours = public_name(settings.partner or ""), Terms.of(settings)
    try:
        theirs = msgpack.decode(_ask_for_terms(client), type=Terms)
        if theirs.tick != ours.tick:
            raise ConnectionError(f"its time.tick is {theirs.tick:g}, and ours {ours.tick:g}")
        if theirs.version > ours.version or theirs.shards != ours.shards:
            raise ConnectionError("it is a newer release")
        states = msgpack.decode(client.ask(CHECKPOINT, b"", CHECKPOINT_SECONDS), type=States)
    except (OSError, DecodeError) as error:
        log.warning("starting without the state of the partner %s: %s", name, error)
        return {}
    log.info("Took the state of the partner %s", name)
    return states


def _ask_for_terms(client: PartnerClient) -> bytes:
    """This answer is quick, so that a partner which is gone holds up the start only briefly."""
    for _ in range(TRIES - 1):
        with suppress(OSError):
            return client.ask(TERMS, b"", ANSWER_SECONDS)
        time.sleep(0.5)
    return client.ask(TERMS, b"", ANSWER_SECONDS)
