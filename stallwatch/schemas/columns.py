"""Many samples as arrays, with no object for each."""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from stallwatch.schemas.records import Name, Sample, Series, Subject, name_of

Key = TypeVar("Key", bound=Hashable)
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
_ARRAYS = ("subjects", "names", "times", "values", "arrived")


class Numbered(dict[Key, int]):
    """Gives the next number to whatever is looked up for the first time."""

    def __init__(self) -> None:
        self.by_number: list[Key] = []

    def __missing__(self, key: Key) -> int:
        number = self[key] = len(self.by_number)
        self.by_number.append(key)
        return number


class Numbering:
    """It only grows. Its owner begins another when series that come and go have filled it."""

    def __init__(self) -> None:
        self.subjects, self.names = Numbered[Subject](), Numbered[Name]()


class Columns(Struct, gc=False):
    numbering: Numbering
    subjects: Integers
    names: Integers
    times: Floats
    values: Floats
    arrived: Floats

    @classmethod
    def of(cls, samples: Sequence[Sample], arrived: Floats) -> "Columns":
        numbering, series = Numbering(), list(map(attrgetter("series"), samples))
        subjects = map(numbering.subjects.__getitem__, map(attrgetter("subject"), series))
        names = map(numbering.names.__getitem__, map(name_of, series))
        times, values = (np.fromiter(map(attrgetter(f), samples), float) for f in ("ts", "value"))
        numbers = np.fromiter(subjects, np.int64), np.fromiter(names, np.int64)
        return cls(numbering, *numbers, times, values, arrived)

    @classmethod
    def joined(cls, parts: Sequence["Columns"]) -> "Columns":
        """They must have one numbering."""
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS)
        return cls(parts[0].numbering, *arrays)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: NDArray[Any] | slice) -> "Columns":
        return Columns(self.numbering, *(getattr(self, name)[chosen] for name in _ARRAYS))

    def about(self) -> list[Subject]:
        """Each subject once."""
        return list(map(self.numbering.subjects.by_number.__getitem__, set(self.subjects.tolist())))

    def samples(self) -> list[Sample]:
        subjects, names = self.numbering.subjects.by_number, self.numbering.names.by_number
        fields = (getattr(self, name).tolist() for name in _ARRAYS[:-1])
        return [
            Sample(ts, Series(subjects[subject], *names[name]), value)
            for subject, name, ts, value in zip(*fields, strict=True)
        ]
