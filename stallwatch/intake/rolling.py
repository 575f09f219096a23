"""Records each batch before the dataflow sees it, so that every page can be reproduced."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from stallwatch.folders import claim
from stallwatch.intake.live import Intake
from stallwatch.intake.recording import Recording
from stallwatch.intake.segments import Segment, judging, next_segment, segments_in
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Element, System, records_of
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

SEGMENTS = 8  # dropping the oldest loses this small a part of the past
RETRY_AFTER = MINUTE


class RollingRecorder:
    """An intake that also records. A full disk stops the recording, and never the service."""

    def __init__(self, intake: Intake, folder: Path, settings: Settings) -> None:
        self.publish_from = -math.inf
        self.ended = self.idle = False
        self._intake, self._folder, self._settings = intake, folder, settings
        self._policies = judging(settings)
        self._claim = claim(folder, ".recording.lock")
        self._recording: Recording | None = None
        self._next_try = -math.inf

    def open(self, saved: bytes | None) -> None:
        self._intake.open(saved)

    def next(self) -> MicroBatch[Element] | None:
        if self._recording is None and time.monotonic() >= self._next_try:
            return MicroBatch([], self._intake.buffer.clock, save=self._begin_segment())
        batch = self._intake.next()
        self.ended, self.idle = self._intake.ended, self._intake.idle
        if batch and batch.policies:  # a segment has one set of them
            self._policies = batch.policies
            self._end_segment()
        if batch and self._recording:
            try:
                self._write(batch, self._recording)
            except OSError as error:
                self._give_up_for_now(error)
        return batch

    def keep(self, checkpoint: Checkpoint) -> None:
        """Takes the checkpoint that `next` asked for, once it has passed through every step."""
        try:
            Segment(self._folder, checkpoint.name).save(checkpoint)
            self._make_room()
        except OSError as error:
            log.warning("%s: cannot save a checkpoint: %s", self._folder, error.strerror)

    def _begin_segment(self) -> Checkpoint | None:
        try:
            segment = next_segment(self._folder)
            self._recording = Recording(segment.recording)
        except OSError as error:
            self._give_up_for_now(error)
            return None
        return Checkpoint(segment.name, self._policies, self.publish_from)

    def _write(self, batch: MicroBatch[Element], recording: Recording) -> None:
        for tick, records in batch.ticks:
            watched = (each for each in records if each.subject.system != System.OTHER)
            recording.write(records_of(watched), tick)
            recording.mark(clock=tick)
        if not batch.ticks or batch.ticks[-1][0] < batch.clock:
            recording.mark(clock=batch.clock)
        recording.flush()
        if recording.size() >= self._settings.record_bytes / SEGMENTS:
            self._recording = None
            recording.close()

    def _make_room(self) -> None:
        room = self._settings.record_bytes * (1 - 1 / SEGMENTS)
        for age, segment in enumerate(reversed(segments_in(self._folder))):
            room -= segment.size()
            if room < 0 and age > 1:  # the newest has only just begun
                segment.delete()

    def _give_up_for_now(self, error: OSError) -> None:
        log.warning("%s: cannot record: %s; retrying in a minute", self._folder, error.strerror)
        self._next_try = time.monotonic() + RETRY_AFTER
        self._end_segment()

    def _end_segment(self) -> None:
        recording, self._recording = self._recording, None
        if recording:
            with suppress(OSError):  # each batch was flushed, so only the ending is lost
                recording.close()

    def snapshot(self) -> bytes:
        return self._intake.snapshot()

    def close(self) -> None:
        self._end_segment()
        self._intake.close()
