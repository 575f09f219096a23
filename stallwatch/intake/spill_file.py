"""Records sorted by tick: in memory while they are few, and in a temporary file after that."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from math import inf

from stallwatch.intake.packing import pack, unpack
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.records import Element, records_in

MOST_IN_MEMORY = 400_000  # at most about 100 MB
RECORDS_A_PAGE = 4000  # of an unsorted input, a page from each spill is open at once
Page = tuple[float, bytes]  # some packed ticks, and the first of them


def pages_of(ticks: dict[float, list[Element]]) -> Iterator[Page]:
    page: Ticks[Element] = []
    size = 0
    for tick in sorted(ticks):
        page.append((tick, ticks[tick]))
        if (size := size + records_in(ticks[tick])) >= RECORDS_A_PAGE:
            yield page[0][0], pack(page)
            page, size = [], 0
    if page:
        yield page[0][0], pack(page)


class SpillFile:
    def __init__(self, most_in_memory: int | None = None) -> None:
        self._most = most_in_memory or MOST_IN_MEMORY
        self._memory = defaultdict[float, list[Element]](list)
        self._count = 0
        # An empty name makes a private file that vanishes with the process, however that ends.
        self._disk = sqlite3.connect("", check_same_thread=False)
        self._disk.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE pages (tick REAL, page BLOB);"
            "CREATE INDEX in_order ON pages (tick)"
        )

    def put(self, ticks: Iterable[tuple[float, list[Element]]]) -> None:
        for tick, records in ticks:
            self._memory[tick] += records
            self._count += records_in(records)
        if self._count > self._most:
            self.put_packed(pages_of(self._memory))
            self._memory.clear()
            self._count = 0

    def put_packed(self, pages: Iterable[Page]) -> None:
        try:
            self._disk.executemany("INSERT INTO pages VALUES (?, ?)", pages)
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot sort the input in TMPDIR: {error}") from None

    def take(self, first: float, last: float) -> Iterator[tuple[float, list[Element]]]:
        """Empties it, in order."""
        return (tick for tick in self._in_order(self._memory.pop) if first <= tick[0] <= last)

    def read(self) -> Iterator[tuple[float, list[Element]]]:
        """Everything, in order, as often as is wanted."""
        return self._in_order(self._memory.__getitem__)

    def _in_order(
        self, fetch: Callable[[float], list[Element]]
    ) -> Iterator[tuple[float, list[Element]]]:
        due = sorted(self._memory)  # a heap
        unpacked: dict[float, list[Element]] = {}

        def before(end: float) -> Iterator[tuple[float, list[Element]]]:
            while due and due[0] < end:
                tick = heappop(due)
                records = unpacked.pop(tick, [])
                yield tick, records + fetch(tick) if tick in self._memory else records

        for first, page in self._disk.execute("SELECT * FROM pages ORDER BY tick"):
            yield from before(first)
            for tick, records in unpack(page):
                if tick in unpacked:
                    unpacked[tick] += records
                    continue
                unpacked[tick] = records
                if tick not in self._memory:
                    heappush(due, tick)
        yield from before(inf)

    def close(self) -> None:
        self._disk.close()
