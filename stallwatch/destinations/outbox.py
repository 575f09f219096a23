"""Delivers the journal, on a thread for each destination, so that a dead one delays no other."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from stallwatch.destinations.destination import Clock, Destination, NotNowError
from stallwatch.destinations.journal import MESSAGES_A_DELIVERY, Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Notifier, Route
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import count
from stallwatch.schemas.policy import MINUTE

log = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = 0.5, 15.0
# Seconds for the last deliveries. A supervisor that asks us to stop commonly waits ten.
PATIENCE_WHEN_STOPPED = 4.0
TEND_EVERY = 1.0
LONGEST_HICCUP = 5 * MINUTE


class Outbox:
    def __init__(
        self,
        journal: Journal,
        destinations: Sequence[Destination | Route],
        fail: Callable[[Exception], None],
        mutes: Mutes | None = None,
        clock: Clock = time,
    ) -> None:
        """`fail` is told of what retrying cannot mend."""
        self._journal, self._fail, self._clock = journal, fail, clock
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
        """Returns those that are news, once they are safe in the journal."""
        news = self._journal.admit(messages)
        for _, wakeup in self._threads:
            wakeup.set()
        return news

    def trouble(self) -> str | None:
        for name, since in self._failing_since.copy().items():
            if self._clock.monotonic() - since > LONGEST_HICCUP:
                return f"{name} takes no messages"
        return None

    def refusals(self) -> str:
        refusing = (each for each in self.notifiers if each.refused)
        return "; ".join(f"{c.name} refused {count(c.refused, 'message')}" for c in refusing)

    def drain(self, patience: float, is_stopping: Callable[[], bool]) -> None:
        """Waits until all is delivered, or nothing has been for so many seconds."""
        self._close()
        debts, deadline = None, 0.0
        for thread, _ in self._threads:
            while thread.is_alive() and not is_stopping():
                if debts != (debts := self._journal.debts()):
                    deadline = time.monotonic() + patience
                if time.monotonic() > deadline:
                    return
                thread.join(0.2)

    def close(self, patience: float) -> None:
        """What is not delivered in time stays owed."""
        self._close()
        deadline = time.monotonic() + patience
        for thread, _ in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _close(self) -> None:
        self._closing = True
        for _, wakeup in self._threads:
            wakeup.set()

    def _serve(self, destination: Destination, wakeup: threading.Event) -> None:
        try:
            while True:
                wakeup.clear()
                is_last_call = self._closing
                if self._insist(destination):
                    continue
                if is_last_call:
                    return destination.close()
                wakeup.wait(TEND_EVERY)
        except Exception as error:
            self._fail(error)

    def _insist(self, destination: Destination) -> bool:
        name, retry, reason = destination.name, FIRST_RETRY, None
        while True:
            try:
                was_owed = self._deliver(destination)
                break
            except BrokenPipeError:
                raise
            except OSError as error:
                self._failing_since.setdefault(name, self._clock.monotonic())
                if reason != (reason := error.strerror or str(error)):
                    log.warning("%s: %s; the messages are kept, retrying", name, reason)
                self._clock.sleep(max(retry, error.wait if isinstance(error, NotNowError) else 0))
            retry = min(retry * 2, LONGEST_RETRY)
        if self._failing_since.pop(name, None) is not None:
            log.info("%s: no longer retrying", name)
        return was_owed

    def _deliver(self, destination: Destination) -> bool:
        """Each try looks afresh, so that a repeat never goes out ahead of a waiting resolve."""
        notifier = destination if isinstance(destination, Notifier) else None
        most = 1 if notifier else MESSAGES_A_DELIVERY
        messages, receipt = self._journal.owed(destination.name, most)
        if messages:
            destination.send(messages)
            self._journal.delivered(destination.name, receipt)
        elif notifier:
            notifier.tend()
        return bool(messages)
