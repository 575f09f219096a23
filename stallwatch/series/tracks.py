"""Sorts a subject's series into tracks: those that come apart are parted, and later joined."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.schemas.records import Series
from stallwatch.schemas.vocabulary import Broker, Queue, Resource
from stallwatch.series.shape import Bundle
from stallwatch.series.track import Track

MOST_SERIES = 50_000
MOST_TOGETHER = 256  # so that parting one series from the rest is never much work
SETTINGS = frozenset(
    {
        Queue.RETENTION,
        Resource.MEMORY_LIMIT_BYTES,
        Resource.MAX_CONNECTIONS,
        Broker.DISK_SIZE_BYTES,
    }
)
"""Levels that rarely change and may be reported rarely, so that nothing waits for them."""


class Tracks(Struct, dict=True):
    """How the series are shared out between the tracks changes no result."""

    tracks: list[Track] = []

    @cached_property
    def index(self) -> dict[Series, Track]:
        return {series: track for track in self.tracks for series in track.bundle.series}

    def signals(self) -> set[str]:
        return {signal for track in self.tracks for signal in track.bundle.shape.places}

    def put(self, ts: float, values: dict[Series, float], arrived: float) -> int:
        """Take in the samples of one time. Returns how many are of series past the limit."""
        tracks = self.tracks
        if len(tracks) == 1 and not (bundle := tracks[0].bundle).restored:
            try:
                row = list(map(values.__getitem__, bundle.series))
            except KeyError:
                row = []
            if len(row) == len(values):  # nearly always
                tracks[0].add(ts, row, arrived)
                return 0
        index = self.index if tracks else {}
        members = defaultdict[Track | None, list[Series]](list)
        for series in values:
            members[index.get(series)].append(series)
        new = sorted(members.pop(None, ()))
        for track, present in members.items():
            assert track
            if len(present) < len(track.bundle.series):
                track = self._part(track, values)
            if track.bundle.restored:
                track.bundle = Bundle(sorted(present))
                index |= {series: index.pop(series) for series in present}
            track.add(ts, list(map(values.__getitem__, track.bundle.series)), arrived)
        room = MOST_SERIES - len(index)
        if new:
            self._begin(new[:room], ts, values, arrived)
        if len(tracks) == 1:
            vars(self).pop("index", None)  # most subjects have one track, and the memory adds up
        return max(0, len(new) - room)

    def _begin(
        self, new: list[Series], ts: float, values: dict[Series, float], arrived: float
    ) -> None:
        for is_setting in (False, True):
            alike = [series for series in new if (series.signal in SETTINGS) == is_setting]
            for first in range(0, len(alike), MOST_TOGETHER):
                bundle = Bundle(alike[first : first + MOST_TOGETHER])
                row = [values[series] for series in bundle.series]
                self._enlist(Track.begin(bundle, is_setting, ts, row, arrived))

    def _enlist(self, track: Track) -> None:
        self.tracks.append(track)
        self.index.update(dict.fromkeys(track.bundle.series, track))

    def _part(self, track: Track, present: dict[Series, float]) -> Track:
        """Moves the series that are present to a track of their own."""
        series = track.bundle.series
        parted = _gathered([(track, n) for n, each in enumerate(series) if each in present])
        rest = _gathered([(track, n) for n, each in enumerate(series) if each not in present])
        track.bundle, track.rows, track.changes = rest.bundle, rest.rows, rest.changes
        self._enlist(parted)
        return parted

    def join(self) -> None:
        """Makes one of the tracks that have come to agree in their rhythm."""
        alike = defaultdict[tuple[object, ...], list[Track]](list)
        for track in self.tracks:
            alike[track.rhythm()].append(track)
        tracks = []
        for same in alike.values():
            members = [(track, n) for track in same for n in range(len(track.bundle.series))]
            if len(members) > (len(same) - 1) * MOST_TOGETHER:
                tracks += same
                continue
            members.sort(key=lambda member: member[0].bundle.series[member[1]])
            for first in range(0, len(members), MOST_TOGETHER):
                tracks.append(_gathered(members[first : first + MOST_TOGETHER]))
        self.keep(tracks)

    def only(self, is_kept: Callable[[Series], bool]) -> Self:
        """A copy with some of the series."""
        places = (
            [(track, n) for n, series in enumerate(track.bundle.series) if is_kept(series)]
            for track in self.tracks
        )
        return replace(self, tracks=[_gathered(members) for members in places if members])

    def keep(self, tracks: list[Track]) -> None:
        """`tracks` are some of those that there were, or joined from them."""
        if len(tracks) < len(self.tracks):
            self.tracks = tracks
            vars(self).pop("index", None)


def _gathered(members: list[tuple[Track, int]]) -> Track:
    """A new track, of the series at these places in tracks of one rhythm."""
    first = members[0][0]
    restored = any(track.bundle.restored for track, _ in members)
    changes = [track.changes[place] if track.changes else [] for track, place in members]
    return replace(
        first,
        bundle=Bundle([track.bundle.series[place] for track, place in members], restored),
        times=first.times.copy(),
        rows=[[track.rows[n][place] for track, place in members] for n in range(len(first.rows))],
        changes=changes if any(track.changes for track, _ in members) else None,
    )
