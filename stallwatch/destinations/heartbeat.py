"""A dead-man ping: an outside monitor raises the alarm when it stops."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from stallwatch.destinations.destination import RefusedError
from stallwatch.destinations.sender import Sender
from stallwatch.schemas.errors import UserError

log = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # while there is trouble, so that its end is told at once


@contextmanager
def heartbeat(place: str | None, every: float, trouble: Callable[[], str | None]) -> Iterator[None]:
    """GETs a URL, or touches a file, for as long as `trouble` has nothing to say."""
    ended = threading.Event()
    if place:
        try:
            ping = partial(Sender(place).send, None) if "://" in place else Path(place).touch
        except ValueError as error:
            raise UserError(f"ping: {error}") from None
        threading.Thread(target=_beat, args=(ping, every, trouble, ended), daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _beat(
    ping: Callable[[], None],
    every: float,
    trouble: Callable[[], str | None],
    ended: threading.Event,
) -> None:
    said: str | None = ""  # trouble before the first ping is only the start
    while not ended.is_set():
        if why := trouble():
            if said is None:
                log.warning("the ping has stopped: %s", said := why)
            ended.wait(min(every, LOOK_EVERY))
            continue
        try:
            ping()
        except (OSError, RefusedError) as error:
            if said != (said := str(error)):
                log.warning("the ping failed: %s", said)
        else:
            if said:
                log.info("the ping goes on")
            said = None
        ended.wait(every)
