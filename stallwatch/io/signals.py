"""SIGTERM and SIGINT as requests to stop in good order."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Stoppable(Protocol):
    stopping: bool


@contextmanager
def stop_on_signals(work: Stoppable) -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        work.stopping = True
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # a second Ctrl-C does not wait

    before = [signal.signal(number, stop) for number in _SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)
