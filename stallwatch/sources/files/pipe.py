"""Lines that another program writes to us, each arriving when it is read."""

import math
import os
import select
import time

from stallwatch.formats.decoder import Decoder
from stallwatch.schemas.records import Batch, Record

READ_BYTES = 1 << 20
LONGEST_LINE = 64 << 20


class Pipe:
    name, gapless = "stdin", False
    problem: str | None = None

    def __init__(self, descriptor: int, decoder: Decoder, resumed: bool) -> None:
        self.missed = resumed
        self.clock = -math.inf
        self._descriptor, self._decoder = descriptor, decoder
        self._unfinished = bytearray()
        self._overlong = False
        self._lines = 0

    def read(self) -> list[Batch]:
        if self.clock == math.inf:
            return []
        now = self.clock = max(time.time(), math.nextafter(self.clock, math.inf))
        if not select.select([self._descriptor], [], [], 0)[0]:
            return []
        data = os.read(self._descriptor, READ_BYTES)
        if not data:
            data, self.clock = b"\n", math.inf
        records: list[Record] = []
        *endings, rest = data.split(b"\n")
        for ending in endings:
            self._lines += 1
            place = f"stdin:{self._lines}"
            if self._overlong:
                self._decoder.tally.reject(place, f"the line is over {LONGEST_LINE >> 20} MiB")
            elif (line := bytes(self._unfinished) + ending).strip():
                records += self._decoder.message(line, place, now)
            self._unfinished.clear()
            self._overlong = False
        self._unfinished += rest
        if len(self._unfinished) > LONGEST_LINE:
            self._unfinished.clear()
            self._overlong = True
        return [Batch(records, now)]

    def position(self) -> int:
        return self._lines

    def close(self) -> None:
        """Standard input is not ours to close."""
