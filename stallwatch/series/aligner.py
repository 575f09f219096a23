"""Lines up a subject's series in event time, and cuts them into slices."""

from functools import cached_property
from itertools import compress, groupby
from math import inf
from operator import attrgetter

from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.records import Sample, Series
from stallwatch.series.shape import Bundle
from stallwatch.series.slices import Slice, is_bridged
from stallwatch.series.track import MISSED_SAMPLES, Track
from stallwatch.series.tracks import Tracks

FURTHEST_BEHIND = 20 * MINUTE  # CloudWatch can be 15 minutes late
USUAL_INTERVAL = MINUTE  # until a second sample shows better
JOIN_EVERY = 10 * MINUTE
COARSEST = MINUTE  # a slice much longer than its samples' interval would be taken for a gap
_time, _time_and_value = attrgetter("ts"), attrgetter("ts", "value")


class Aligner(Tracks):
    cut: float = -inf  # the end of the last slice
    heard: float = 0
    newest: float = 0
    interval: float = USUAL_INTERVAL
    delivery: float = 0

    @cached_property
    def _sliced(self) -> Bundle:
        """The series of the last slice, which are nearly always those of the next."""
        return Bundle([])

    def add(self, samples: list[Sample], arrived: float) -> tuple[int, list[Sample]]:
        """Returns how many were refused, as too old or one series too many, and those that are
        for a time that is already sliced.
        """
        ts = samples[0].ts
        values = {sample.series: sample.value for sample in samples if sample.ts == ts}
        if len(values) < len(samples) or ts <= self.cut or ts < self.newest:
            return self._add_any(samples, arrived)
        refused = self.put(ts, values, arrived)
        if refused < len(samples):
            self.heard, self.newest = arrived, ts
        return refused, []

    def _add_any(self, samples: list[Sample], arrived: float) -> tuple[int, list[Sample]]:
        too_old = min(self.newest - FURTHEST_BEHIND, inf if self.cut == -inf else self.cut)
        refused, behind = 0, []
        # Of two values for one time, the greater counts.
        for ts, same_time in groupby(sorted(samples, key=_time_and_value), _time):
            together = list(same_time)
            if ts < too_old:
                refused += len(together)
                continue
            if self.put(ts, {sample.series: sample.value for sample in together}, arrived):
                known = [sample for sample in together if sample.series in self.index]
                refused, together = refused + len(together) - len(known), known
            if ts <= self.cut:
                behind += together
        if refused < len(samples):
            self.heard, self.newest = arrived, max(self.newest, ts)
        return refused, behind

    def slices(self, shortest: float) -> list[Slice]:
        """Every slice that all the live series have now passed."""
        start, newest, tracks = self.cut, self.newest, self.tracks
        shortest = min(shortest, COARSEST)
        if newest < start + shortest:
            return []
        if len(tracks) == 1:
            # The usual case of what follows: the series have all come once more, in good time.
            track, seconds = tracks[0], newest - start
            in_time = seconds <= 5 * track.interval and track.heard == self.heard
            if in_time and track.times == [start, newest] and not track.is_setting:
                self.cut, self.interval, self.delivery = newest, track.interval, track.delivery
                shape, row = track.bundle.shape, track.read_next()
                return [Slice(start, newest, seconds, track.interval, shape, row)]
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
            vars(self).pop("_sliced", None)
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
        series: list[Series] = []
        values: list[float] = []
        for track in self.tracks:
            times = track.times
            if times[-1] <= start < end and not track.is_setting:
                continue
            if times[0] == start and len(times) > 1 and times[1] == end:
                series += track.bundle.series
                values += track.read_next()
                continue
            row = track.read(start, end)
            stale = end - times[0] > MISSED_SAMPLES * (track.interval or self.interval)
            if track.is_setting or not stale:
                series += compress(track.bundle.series, [value is not None for value in row])
                values += [value for value in row if value is not None]
        if series != self._sliced.series:
            self._sliced = Bundle(series)
        return Slice(start, end, end - start, self.interval, self._sliced.shape, values)
