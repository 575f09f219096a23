"""Plays the folder of `run --record`, each segment from the checkpoint that it began with."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from backports import zstd
from msgspec import DecodeError, Meta, Struct, json
from msgspec.structs import replace

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.limits import BadRecordError
from stallwatch.formats.native import ACTION_START, read_action
from stallwatch.formats.tally import Tally
from stallwatch.intake.recording import MARK
from stallwatch.intake.segments import Segment
from stallwatch.intake.spool import RECORDS_A_READ
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from stallwatch.schemas.micro_batch import MicroBatch, Ticks
from stallwatch.schemas.records import ACTIONS, Element, Record, Subject
from stallwatch.schemas.settings import Settings


class _Mark(Struct):
    clock: Annotated[float, Meta(gt=-1e11, lt=1e11)]


class RecordedRun:
    idle = False

    def __init__(self, segments: list[Segment], tally: Tally, instead: Settings | None) -> None:
        """`instead` replaces the policies that the run had."""
        self.ended = False
        self.share_done = 0.0
        self.first, self.last = math.inf, -math.inf
        self.subjects: set[Subject] = set()
        self._decoder = Decoder(Input(error_text=True), tally)  # whatever was kept is wanted
        self._instead = instead
        self._rounds = self._play(segments)

    def next(self) -> MicroBatch[Element] | None:
        batch = next(self._rounds, None)
        self.ended = batch is None
        return batch

    def _play(self, segments: list[Segment]) -> Iterator[MicroBatch[Element]]:
        for done, segment in enumerate(segments):
            self.share_done = done / len(segments)
            start = segment.load()
            if self._instead:
                start.settings = replace(self._instead, time=start.settings.time)
            # Under other policies, later checkpoints hold incidents that this replay never had.
            if not (self._instead and done):
                yield MicroBatch([], -math.inf, restore=start)
            ticks: Ticks[Element] = []
            clock, records = -math.inf, 0
            for tick, arrivals in self._ticks(segment):
                if self._instead and tick <= self.last:
                    continue
                clock, records = tick, records + len(arrivals)
                self.first, self.last = min(self.first, tick), max(self.last, tick)
                self.subjects.update({record.subject for record in arrivals} - {ACTIONS})
                ticks += [(tick, [*arrivals])] if arrivals else []
                if records >= RECORDS_A_READ:
                    yield MicroBatch(ticks, clock)
                    ticks, records = [], 0
            yield MicroBatch(ticks, clock)

    def _ticks(self, segment: Segment) -> Iterator[tuple[float, list[Record]]]:
        """A tick counts once its mark follows it. What a crash cut short, the run never saw."""
        records: list[Record] = []
        path = segment.recording
        try:
            with suppress(EOFError), zstd.open(path) as lines:
                for number, line in enumerate(lines, 1):
                    if line.startswith(ACTION_START) and line.endswith(b"\n"):
                        records.append(read_action(json.decode(line)))
                    elif number == 1 or not line.startswith(MARK):
                        records += self._decoder.message(line, f"{path}:{number}", 0)
                    else:
                        yield json.decode(line, type=_Mark).clock, records
                        records = []
        except (zstd.ZstdError, DecodeError, UnicodeDecodeError, BadRecordError) as error:
            raise UserError(f"{path} is damaged: {error}") from None

    def open(self, saved: bytes | None) -> None:
        """A replay always starts at the beginning."""

    def snapshot(self) -> bytes:
        return b""

    def close(self) -> None:
        """Each file is closed when it has been read."""
