"""A line on the terminal that shows long work moving."""

import sys
import time

PATIENCE = 1.5  # seconds of work that need no explanation
REDRAW = 0.2


class Progress:
    def __init__(self) -> None:
        self._due = time.monotonic() + PATIENCE if sys.stderr.isatty() else float("inf")
        self._showing = False

    def show(self, text: str) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due, self._showing = now + REDRAW, True
            print(f"\r{text}\x1b[K\r", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._showing:
            self._showing = False
            print("\x1b[K", end="", file=sys.stderr, flush=True)
