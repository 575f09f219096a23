"""Delivers the journal, on a thread for each destination, so that a dead one delays no other."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

from stallwatch.destinations.destination import Clock, Destination, NotNowError
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Notifier, Route
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import count
from stallwatch.schemas.policy import MINUTE

log = logging.getLogger(__name__)

MESSAGES_A_DELIVERY = 500
FIRST_RETRY, LONGEST_RETRY = 0.5, 15.0
# Seconds for the last deliveries. A supervisor that asks us to stop commonly waits ten.
PATIENCE_WHEN_STOPPED = 4.0
CHECK_EVERY = 1.0
LONGEST_FAILURE = 5 * MINUTE


class Turns:
    """Whether this process is the one to deliver. Unless it is one of a pair, it always is."""

    def deliverable(self, destination: str) -> float | None:
        """The position in the journal up to which it may, or None if it is not its turn."""
        return math.inf

    def failed(self, destination: str) -> None:
        """Hears of each delivery that fails."""


class Outbox:
    def __init__(
        self,
        journal: Journal,
        destinations: Sequence[Destination | Route],
        fail: Callable[[Exception], None],
        mutes: Mutes | None = None,
        clock: Clock = time,
        turns: Turns | None = None,
    ) -> None:
        """`fail` is told of what retrying cannot mend."""
        self._journal, self._fail, self._clock = journal, fail, clock
        self._turns = turns or Turns()
        self._closing = False
        self._failing_since: dict[str, float] = {}
        self.notifiers: list[Notifier] = []
        self._threads: list[tuple[threading.Thread, threading.Event]] = []
        for destination in destinations:
            if isinstance(destination, Route):
                self.notifiers.append(destination := Notifier(destination, journal, mutes, clock))
            wakeup = threading.Event()
            thread = threading.Thread(target=self._serve, args=(destination, wakeup), daemon=True)
            self._threads.append((thread, wakeup))
            thread.start()

    def begin(self, is_live: bool) -> None:
        for notifier in self.notifiers:
            notifier.begin(is_live)

    def post(self, messages: list[Incident]) -> list[Incident]:
        """Returns those that the journal lacked, once they are safe in it."""
        entered = self._journal.append(messages)
        self.wake()
        return entered

    def wake(self) -> None:
        for _, wakeup in self._threads:
            wakeup.set()

    def trouble(self) -> str | None:
        for name, since in self._failing_since.copy().items():
            if self._clock.monotonic() - since > LONGEST_FAILURE:
                return f"{name} takes no messages"
        return None

    def refusals(self) -> str:
        refusing = (each for each in self.notifiers if each.refused)
        return "; ".join(f"{c.name} refused {count(c.refused, 'message')}" for c in refusing)

    def drain(self, patience: float, is_stopping: Callable[[], bool]) -> None:
        """Waits until all is delivered, or nothing has been for so many seconds."""
        self._closing = True
        self.wake()
        backlog, deadline = None, 0.0
        for thread, _ in self._threads:
            while thread.is_alive() and not is_stopping():
                if backlog != (backlog := self._journal.backlog()):
                    deadline = time.monotonic() + patience
                if time.monotonic() > deadline:
                    return
                thread.join(0.2)

    def close(self, patience: float) -> None:
        """What is not delivered in time stays pending."""
        self._closing = True
        self.wake()
        deadline = time.monotonic() + patience
        for thread, _ in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _serve(self, destination: Destination, wakeup: threading.Event) -> None:
        try:
            while True:
                wakeup.clear()
                is_closing = self._closing
                if self._deliver_with_retries(destination, wakeup):
                    continue
                if is_closing:
                    return destination.close()
                wakeup.wait(CHECK_EVERY)
        except Exception as error:
            self._fail(error)

    def _deliver_with_retries(self, destination: Destination, wakeup: threading.Event) -> bool:
        name, retry, reason = destination.name, FIRST_RETRY, None
        while True:
            try:
                was_pending = self._deliver(destination, wakeup)
                break
            except OSError as error:
                if isinstance(error, BrokenPipeError):  # of standard output
                    raise
                self._turns.failed(name)
                self._failing_since.setdefault(name, self._clock.monotonic())
                if reason != (reason := error.strerror or str(error)):
                    log.warning("%s: %s; the messages are kept, retrying", name, reason)
                self._clock.sleep(max(retry, error.wait if isinstance(error, NotNowError) else 0))
            retry = min(retry * 2, LONGEST_RETRY)
        if self._failing_since.pop(name, None) is not None:
            log.info("%s: no longer retrying", name)
        return was_pending

    def _deliver(self, destination: Destination, wakeup: threading.Event) -> bool:
        """Each try looks afresh, so that a repeat never goes out ahead of a waiting resolve."""
        name, notifier = destination.name, isinstance(destination, Notifier) and destination
        most = 1 if notifier else MESSAGES_A_DELIVERY
        while True:
            limit = self._turns.deliverable(name)
            messages, position = self._journal.pending(name, most, limit or 0)
            if messages:
                destination.send(messages)
                self._journal.delivered(name, position)
                return True
            if not self._journal.pending(name, 1)[0]:
                break
            wakeup.wait(CHECK_EVERY)  # for the partner to deliver them, or to leave them to us
            wakeup.clear()
        if notifier and limit is not None:
            notifier.send_due()
        return False
