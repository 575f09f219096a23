"""Sorts a subject's series into tracks: those that come apart are parted, and later joined."""

from collections import defaultdict
from collections.abc import Callable, Container
from functools import cached_property
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.schemas.records import Name, Row
from stallwatch.schemas.vocabulary import Broker, Queue, Resource
from stallwatch.series.shape import shape_named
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
Shares = list[tuple[Track, list[int]]]  # of a row: each track, with the places of its series


class Tracks(Struct, dict=True):
    """How the series are shared out between the tracks changes no result."""

    tracks: list[Track] = []

    @cached_property
    def index(self) -> dict[Name, Track]:
        return {name: track for track in self.tracks for name in track.shape.names}

    @cached_property
    def _shares(self) -> dict[Name, tuple[tuple[Name, ...], Shares]]:
        """By its first name, the last row that was shared out, since the next will be like it."""
        return {}

    def signals(self) -> set[str]:
        return {signal for track in self.tracks for signal in track.shape.places}

    def put(self, row: Row, arrived: float) -> int:
        """Returns how many of its samples are of series past the limit."""
        tracks, names, values = self.tracks, row.names, row.values
        if len(tracks) == 1 and tracks[0].shape.names == names:  # nearly always
            tracks[0].add(row.ts, values, arrived)
            return 0
        known, shares = self._shares.get(names[0], ((), []))
        new: dict[Name, int] = {}
        if known != names:
            shares, new = self._share_out(names)
        for track, places in shares:
            track.add(row.ts, [values[place] for place in places], arrived)
        refused = self._begin(new, row.ts, values, arrived) if new else 0
        if len(tracks) == 1:
            self._forget()  # most subjects have one track, and the memory adds up
        return refused

    def _share_out(self, names: tuple[Name, ...]) -> tuple[Shares, dict[Name, int]]:
        """With the places of the series that have no track. Of two values, the last is greater."""
        places = {name: place for place, name in enumerate(names)}
        members = defaultdict[Track | None, list[Name]](list)
        for name in places:
            members[self.index.get(name)].append(name)
        new, shares = {name: places[name] for name in members.pop(None, ())}, []
        for track, present in members.items():
            assert track
            if len(present) < len(track.shape.names):
                track = self._part(track, places)
            shares.append((track, [places[name] for name in track.shape.names]))
        if not new:
            self._shares[names[0]] = names, shares
        return shares, new

    def _begin(self, new: dict[Name, int], ts: float, values: list[float], arrived: float) -> int:
        admitted = list(new)[: MOST_SERIES - len(self.index)]
        for is_setting in (False, True):
            alike = [name for name in admitted if (name[0] in SETTINGS) == is_setting]
            for first in range(0, len(alike), MOST_TOGETHER):
                names = tuple(alike[first : first + MOST_TOGETHER])
                row = [values[new[name]] for name in names]
                self._enlist(Track.begin(shape_named(names), is_setting, ts, row, arrived))
        return len(new) - len(admitted)

    def _enlist(self, track: Track) -> None:
        self.tracks.append(track)
        self.index.update(dict.fromkeys(track.shape.names, track))

    def _part(self, track: Track, present: Container[Name]) -> Track:
        """Moves the series that are present to a track of their own."""
        names = track.shape.names
        parted = _gathered([(track, n) for n, each in enumerate(names) if each in present])
        rest = _gathered([(track, n) for n, each in enumerate(names) if each not in present])
        track.shape, track.rows, track.changes = rest.shape, rest.rows, rest.changes
        self._enlist(parted)
        self._shares.clear()
        return parted

    def join(self) -> None:
        """Makes one of the tracks that have come to agree in their rhythm."""
        alike = defaultdict[tuple[object, ...], list[Track]](list)
        for track in self.tracks:
            alike[track.rhythm()].append(track)
        tracks = []
        for same in alike.values():
            members = [(track, n) for track in same for n in range(len(track.shape.names))]
            if len(members) > (len(same) - 1) * MOST_TOGETHER:
                tracks += same
                continue
            members.sort(key=lambda member: member[0].shape.names[member[1]])
            for first in range(0, len(members), MOST_TOGETHER):
                tracks.append(_gathered(members[first : first + MOST_TOGETHER]))
        self.keep(tracks)

    def only(self, is_kept: Callable[[Name], bool]) -> Self:
        """A copy with some of the series."""
        places = (
            [(track, n) for n, name in enumerate(track.shape.names) if is_kept(name)]
            for track in self.tracks
        )
        return replace(self, tracks=[_gathered(members) for members in places if members])

    def keep(self, tracks: list[Track]) -> None:
        """`tracks` are some of those that there were, or joined from them."""
        if len(tracks) < len(self.tracks):
            self.tracks = tracks
            self._forget()

    def _forget(self) -> None:
        """Drops all that is cached of the tracks."""
        self.__dict__.clear()


def _gathered(members: list[tuple[Track, int]]) -> Track:
    """A new track, of the series at these places in tracks of one rhythm."""
    first = members[0][0]
    changes = [track.changes[place] if track.changes else [] for track, place in members]
    return replace(
        first,
        shape=shape_named(tuple([track.shape.names[place] for track, place in members])),
        times=first.times.copy(),
        rows=[[track.rows[n][place] for track, place in members] for n in range(len(first.rows))],
        changes=changes if any(track.changes for track, _ in members) else None,
    )
