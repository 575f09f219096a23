"""Lines up a subject's series in event time, and cuts them into slices."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from math import inf

from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.records import Name, Row, Sample, name_of, records_in
from stallwatch.series.rows import merged
from stallwatch.series.shape import Shape, shape_named
from stallwatch.series.slices import Slice, is_bridged
from stallwatch.series.track import MISSED_SAMPLES, Track
from stallwatch.series.tracks import Tracks

FURTHEST_BEHIND = 20 * MINUTE  # CloudWatch can be 15 minutes late
USUAL_INTERVAL = MINUTE  # until a second sample shows better
JOIN_EVERY = 10 * MINUTE
COARSEST = MINUTE  # a slice much longer than its samples' interval would be taken for a gap


class Aligner(Tracks):
    cut: float = -inf  # the end of the last slice
    heard: float = 0
    newest: float = 0
    interval: float = USUAL_INTERVAL
    delivery: float = 0

    @cached_property
    def _sliced(self) -> Shape:
        """That of the last slice, which is nearly always that of the next."""
        return shape_named(())

    def add(self, rows: list[Row], arrived: float) -> tuple[int, Sequence[Sample]]:
        """Returns how many samples were refused, as too old or one series too many, and those
        that are for a time that is already sliced.
        """
        row = rows[0]
        if len(rows) > 1 or row.ts <= self.cut or row.ts < self.newest:
            return self._add_any(merged(rows), arrived)
        refused = self.put(row, arrived)
        if not refused or refused < len(row.names):
            self.heard, self.newest = arrived, row.ts
        return refused, ()

    def _add_any(self, rows: list[Row], arrived: float) -> tuple[int, list[Sample]]:
        too_old = min(self.newest - FURTHEST_BEHIND, inf if self.cut == -inf else self.cut)
        refused, behind = 0, list[Sample]()
        for row in rows:
            if row.ts < too_old:
                refused += len(row.names)
                continue
            if unknown := self.put(row, arrived):
                refused += sum(name not in self.index for name in row.names)
            if row.ts <= self.cut:
                known = (s for s in row.samples() if not unknown or name_of(s.series) in self.index)
                behind += known
        if refused < records_in(rows):
            self.heard, self.newest = arrived, max(self.newest, rows[-1].ts)
        return refused, behind

    def slices(self, shortest: float) -> list[Slice]:
        """Every slice that all the live series have now passed."""
        start, newest, tracks = self.cut, self.newest, self.tracks
        shortest = shortest if shortest < COARSEST else COARSEST
        if newest < start + shortest:
            return []
        if len(tracks) == 1:
            # The usual case of what follows: the series have all come once more, in good time.
            track, seconds = tracks[0], newest - start
            in_time = seconds <= 5 * track.interval and track.heard == self.heard
            if in_time and track.times == [start, newest] and not track.is_setting:
                self.cut, self.interval, self.delivery = newest, track.interval, track.delivery
                return [
                    Slice(start, newest, seconds, self.interval, track.shape, track.read_next())
                ]
        return self._slices(shortest)

    def _slices(self, shortest: float) -> list[Slice]:
        heard, newest, first_cut = self.heard, self.newest, self.cut
        pacing, watermark, interval, delivery = [], inf, 0.0, 0.0
        for track in self.tracks:
            latest = track.times[-1]
            current = latest == newest and track.heard == heard
            if not track.is_setting and (current or self._is_live(track)):
                pacing.append(track)
                watermark = latest if latest < watermark else watermark
                interval = track.interval if track.interval > interval else interval
                delivery = track.delivery if track.delivery > delivery else delivery
        if not pacing:
            return []
        self.interval, self.delivery = interval or USUAL_INTERVAL, delivery
        slices = []
        while (earliest := self.cut + shortest) <= watermark:
            end = min([track.first_from(earliest) for track in pacing])
            bridged = is_bridged(end - self.cut, self.interval)
            start, self.cut = self.cut if bridged else end, end
            slices.append(self._slice(start, end))
        if len(pacing) < len(self.tracks):
            # Pods are renamed with every release, so ended series must not pile up.
            tracks = self.tracks
            self.keep([t for t in tracks if heard - t.heard < FURTHEST_BEHIND or self._is_live(t)])
        if len(self.tracks) == 1:
            self._forget()
        elif first_cut // JOIN_EVERY != self.cut // JOIN_EVERY and slices:
            self.join()
        return slices

    def _is_live(self, track: Track) -> bool:
        """Judged against the subject's other series: if all stop, none is taken to have ended."""
        if track.is_setting:
            return self.heard - track.heard < DAY
        patience = MISSED_SAMPLES * max(track.interval or self.interval, track.delivery)
        behind = self.newest - track.times[-1]
        return self.heard - track.heard <= patience and behind <= FURTHEST_BEHIND + patience

    def _slice(self, start: float, end: float) -> Slice:
        names: list[Name] = []
        values: list[float] = []
        for track in self.tracks:
            times = track.times
            if times[-1] <= start < end and not track.is_setting:
                continue
            if times[0] == start and len(times) > 1 and times[1] == end:
                names += track.shape.names
                values += track.read_next()
                continue
            row = track.read(start, end)
            stale = end - times[0] > MISSED_SAMPLES * (track.interval or self.interval)
            if track.is_setting or not stale:
                names += compress(track.shape.names, [value is not None for value in row])
                values += [value for value in row if value is not None]
        if tuple(names) != self._sliced.names:
            self._sliced = shape_named(tuple(names))
        return Slice(start, end, end - start, self.interval, self._sliced, values)
