"""Incident messages for a person at a terminal."""

import errno
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from stallwatch.destinations.text import moment_words, paragraphs, subject_words
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import printable

WIDEST = 110
_INDENT = 12
_COLOURS = {"critical": "bold red", "warning": "bold yellow", "info": "bold blue"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")  # rich would exit on the spot


class Terminal:
    name = "terminal"

    def __init__(self) -> None:
        self._console = _Console(highlight=False)
        self._width = min(self._console.width, WIDEST) if self._console.is_terminal else None
        self._last: dict[str, Incident] = {}

    def send(self, messages: list[Incident]) -> None:
        for message in messages:
            before = self._last.pop(message.id, None)
            if message.status != "resolved":
                self._last[message.id] = message
            lines = [_heading(message)]
            for label, text in paragraphs(message, before):
                lines += self._lines(label, text)
            self._console.print(Text("\n").join(lines), end="\n\n", soft_wrap=True)

    def _lines(self, label: str, text: str) -> Iterator[Text]:
        """Wrapped for a terminal, and left whole for grep."""
        margin = f"  {label}".ljust(_INDENT) if label else "  "
        whole = Text(printable(text))
        room = self._width and max(self._width - len(margin), 20)
        for line in whole.wrap(self._console, room) if room else [whole]:
            line.rstrip()
            yield Text.assemble((margin, "dim"), line)
            margin = " " * len(margin)

    def close(self) -> None:
        """Nothing stays open."""


def _heading(message: Incident) -> Text:
    if message.status == "resolved":
        verdict = ("RESOLVED", "bold green")
    else:
        update = "UPDATE, " if message.status == "updated" else ""
        verdict = (update + message.severity.upper(), _COLOURS[message.severity])
    return Text.assemble(
        (moment_words(message.at), "dim"),
        "  ",
        verdict,
        "  ",
        (message.cause, "bold"),
        f"  {printable(subject_words(message.subject))}",
    )
