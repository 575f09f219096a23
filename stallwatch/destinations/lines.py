"""Incident messages as JSON, one a line."""

import os
import stat
import sys
from pathlib import Path

from stallwatch.destinations.wire import as_json
from stallwatch.schemas.incident import Incident


class Lines:
    def __init__(self, path: str) -> None:
        """Appends to a file, or writes to standard output if the path is `-`."""
        self.name = "stdout" if path == "-" else path
        self.path = None if path == "-" else Path(path)

    def send(self, messages: list[Incident]) -> None:
        data = b"".join(as_json(message) + b"\n" for message in messages)
        if self.path is None:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            return
        with self.path.open("ab") as file:  # opened each time, so that it can be rotated
            is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            if is_file and _ends_mid_line(self.path):
                data = b"\n" + data
            file.write(data)
            file.flush()
            if is_file:
                os.fsync(file.fileno())

    def close(self) -> None:
        """Nothing stays open."""


def _ends_mid_line(path: Path) -> bool:
    """A crash or a full disk can leave half a message, which must not spoil the next."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read(1) not in (b"", b"\n")
