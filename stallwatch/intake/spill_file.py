"""Records sorted by tick: in memory while they are few, and in a temporary file after that."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from math import inf

from stallwatch.intake.packing import Name, Packer, unpack
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.records import Record

MOST_IN_MEMORY = 400_000  # about 100 MB
RECORDS_A_PAGE = 1000  # of an unsorted input, a page from each spill is open at once
Page = tuple[float, bytes]  # some packed ticks, and the first of them


def pages_of(ticks: dict[float, list[Record]], packer: Packer) -> Iterator[Page]:
    page: Ticks[Record] = []
    size = 0
    for tick in sorted(ticks):
        page.append((tick, ticks[tick]))
        if (size := size + len(ticks[tick])) >= RECORDS_A_PAGE:
            yield page[0][0], packer.pack(page)
            page, size = [], 0
    if page:
        yield page[0][0], packer.pack(page)


class SpillFile:
    def __init__(self, most_in_memory: int | None = None) -> None:
        self._most = most_in_memory or MOST_IN_MEMORY
        self._memory = defaultdict[float, list[Record]](list)
        self._count = 0
        self._packer = Packer()
        self._names = {0: self._packer.names}  # the names that each packer has numbered
        # An empty name makes a private file that vanishes with the process, however that ends.
        self._disk = sqlite3.connect("", check_same_thread=False)
        self._disk.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE pages (packer INT, tick REAL, page BLOB);"
            "CREATE INDEX in_order ON pages (tick)"
        )

    def put(self, ticks: Iterable[tuple[float, list[Record]]]) -> None:
        for tick, records in ticks:
            self._memory[tick] += records
            self._count += len(records)
        if self._count > self._most:
            self._store(0, pages_of(self._memory, self._packer))
            self._memory.clear()
            self._count = 0

    def put_packed(self, packer_id: int, names: list[Name], pages: list[Page]) -> None:
        """From another packer, with the names that it has numbered since its last pages."""
        packer = self._packer  # one object for each name is found without comparing its parts
        self._names.setdefault(packer_id, []).extend(packer.names[packer[name]] for name in names)
        self._store(packer_id, pages)

    def take(self, first: float, last: float) -> Iterator[tuple[float, list[Record]]]:
        """Empties it, in order."""
        return (tick for tick in self._in_order(self._memory.pop) if first <= tick[0] <= last)

    def read(self) -> Iterator[tuple[float, list[Record]]]:
        """Everything, in order, as often as is wanted."""
        return self._in_order(self._memory.__getitem__)

    def _in_order(
        self, fetch: Callable[[float], list[Record]]
    ) -> Iterator[tuple[float, list[Record]]]:
        due = sorted(self._memory)  # a heap
        unpacked: dict[float, list[Record]] = {}

        def before(end: float) -> Iterator[tuple[float, list[Record]]]:
            while due and due[0] < end:
                tick = heappop(due)
                records = unpacked.pop(tick, [])
                yield tick, records + fetch(tick) if tick in self._memory else records

        for packer_id, first, page in self._disk.execute("SELECT * FROM pages ORDER BY tick"):
            yield from before(first)
            for tick, records in unpack(page, self._names[packer_id]):
                if tick in unpacked:
                    unpacked[tick] += records
                    continue
                unpacked[tick] = records
                if tick not in self._memory:
                    heappush(due, tick)
        yield from before(inf)

    def close(self) -> None:
        self._disk.close()

    def _store(self, packer_id: int, pages: Iterable[Page]) -> None:
        try:
            rows = ((packer_id, *page) for page in pages)
            self._disk.executemany("INSERT INTO pages VALUES (?, ?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot sort the input in TMPDIR: {error}") from None
