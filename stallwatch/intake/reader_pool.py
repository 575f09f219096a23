"""Reads large inputs in several processes, where that gives what one process would.

That is so for formats in which each line stands alone. Any other ends the attempt.
"""

import multiprocessing
import os
import signal
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.framing.compression import CHUNK
from stallwatch.formats.framing.files import is_json_lines
from stallwatch.formats.tally import Tally
from stallwatch.intake.contents import Contents, TickAssigner
from stallwatch.intake.spill_file import Page, pages_of
from stallwatch.intake.spool import Spool
from stallwatch.io.urls import is_path
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.sources.files.source import STDIN, files_in, lines_in, newer

PART_BYTES = 16 << 20


class Part(NamedTuple):
    path: str
    lines: range | None  # the bytes in which they begin, or else the whole file


class Done(NamedTuple):
    pages: list[Page]
    contents: Contents
    tally: Tally
    lines: int


def read_together(
    sources: Sequence[str],
    settings: Settings,
    tally: Tally,
    since: float | None,
    count_in: Callable[[int], None],
) -> Spool | None:
    """None if one process must read them after all, which also explains any mistake."""
    if not all(is_path(source) and source != STDIN for source in sources):
        return None
    plan = [files_in(source) for source in sources]
    paths = [path for files in plan for path in files]
    if len(set(paths)) < len(paths) or not all(Path(path).is_file() for path in paths):
        return None
    if sum(Path(path).stat().st_size for path in paths) < PART_BYTES:
        return None
    spool, total = Spool(settings.time.tick), Tally()
    contents, lines = defaultdict[str, Contents](Contents), defaultdict[str, int](int)
    try:
        parts = [part for path in paths for part in _parts(path)]
        with closing(_done(parts, settings, since)) as results:
            for part, done in results:
                spool.sorted.put_packed(done.pages)
                contents[part.path].join(done.contents)
                total.join(done.tally, lines[part.path])
                lines[part.path] += done.lines
                count_in(done.contents.records)
        if not all(any(contents[path].records for path in files) for files in plan):
            raise UserError("nothing usable")
    except (UserError, OSError, BrokenProcessPool):
        spool.close()
        return None
    for each in contents.values():
        spool.admit(each)
    tally.join(total)
    return spool


def _parts(path: str) -> list[Part]:
    size = Path(path).stat().st_size
    if size <= PART_BYTES:
        return [Part(path, None)]
    with Path(path).open("rb") as file:
        if not is_json_lines(file.read(2 * CHUNK)):
            raise UserError("it cannot be split, and a part is held in memory")
    return [Part(path, range(at, min(at + PART_BYTES, size))) for at in range(0, size, PART_BYTES)]


def _done(
    parts: list[Part], settings: Settings, since: float | None
) -> Generator[tuple[Part, Done], None, None]:
    """In order, and never far ahead of what has been taken."""
    # Forked, since to load the product again would take as long as to read 100 MB.
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(settings.workers, context, _begin, (settings, since))
    waiting = deque[tuple[Part, Future[Done]]]()
    try:
        for part in parts:
            waiting.append((part, pool.submit(_read, part)))
            if len(waiting) > 2 * settings.workers:
                yield waiting[0][0], waiting.popleft()[1].result()
        for part, future in waiting:
            yield part, future.result()
    finally:
        for reader in multiprocessing.active_children():
            reader.kill()
        pool.shutdown(cancel_futures=True)


class _Reader:
    def __init__(self, settings: Settings, since: float | None) -> None:
        self._tick, self._since = settings.time.tick, since
        self._decoder = Decoder(settings.input, Tally(), in_bulk=True)

    def read(self, part: Part) -> Done:
        decoder, assigner = self._decoder, TickAssigner(self._tick)
        with Path(part.path).open("rb") as file:
            modified = os.fstat(file.fileno()).st_mtime
            if part.lines is None:
                batches = decoder.file(file, part.path, modified)
            else:
                batches = decoder.lines(BytesIO(lines_in(file, part.lines)), part.path, modified)
            alone = takewhile(lambda _: decoder.needs_no_past, newer(batches, self._since))
            pages = [page for run in assigner.runs(alone) for page in pages_of(run)]
        if not decoder.needs_no_past:
            raise UserError("its lines do not stand alone")
        return Done(pages, assigner.contents, decoder.tally.take(), decoder.line)


_reader: _Reader


def _begin(settings: Settings, since: float | None) -> None:
    global _reader
    _reader = _Reader(settings, since)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the first process alone
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _read(part: Part) -> Done:
    return _reader.read(part)
