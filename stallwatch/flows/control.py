"""How other threads stop a running dataflow, or ask it for a checkpoint."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from backports.zstd import ZstdError
from msgspec import DecodeError

from stallwatch.schemas.errors import UserError

log = logging.getLogger(__name__)

States = dict[str, bytes]
"""A consistent checkpoint of the intake, the shards and the correlator, by name."""


def unreadable_state(reason: object) -> UserError:
    return UserError(f"the saved state cannot be read ({reason}): restore it, or start afresh")


class Control:
    def __init__(self) -> None:
        self.stopping = False
        self.failure: Exception | None = None
        self.checkpoint_requests = SimpleQueue[Callable[[States], None]]()

    def request_checkpoint(self, take: Callable[[States], None]) -> None:
        """`take` is called on the dataflow's thread, which waits for it. All messages from before
        the checkpoint have been published by then, and none from after it."""
        self.checkpoint_requests.put(take)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.stopping = True

    @contextmanager
    def noting_failure(self, fatal: bool) -> Iterator[None]:
        """A fatal failure ends the process, so that the epoch it spoiled is never saved.

        To the state that is a crash like any other. Raising would bury the reason in a Rust panic.
        """
        try:
            yield
        except (UserError, OSError, DecodeError, ZstdError) as error:
            failure = error if isinstance(error, UserError | OSError) else unreadable_state(error)
            if fatal:
                log.error("%s", failure)
                os._exit(1)
            self.fail(failure)
        except Exception as bug:
            self.fail(bug)
            raise
