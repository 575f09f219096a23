"""State as versioned plain data."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Raw, convert, msgpack

from stallwatch.baselines.mean import RunningMean
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Name
from stallwatch.series.shape import Shape, shape_named

VERSION = 2
State = TypeVar("State")


def save(state: object) -> bytes:
    return msgpack.encode((VERSION, state), enc_hook=_plain)


def load(saved: bytes, shape: type[State], migrate: Callable[[Raw], object]) -> State:
    """`migrate` turns the state of version 1 into the plain data of this version."""
    version, state = msgpack.decode(saved, type=tuple[int, Raw])
    if version > VERSION:
        raise UserError(
            f"the saved state has version {version}; this release reads up to {VERSION}"
        )
    if version < VERSION:
        state = Raw(msgpack.encode(migrate(state), enc_hook=_plain))
    return msgpack.decode(state, type=shape, dec_hook=_revive)


def _plain(value: RunningMean | Shape) -> object:
    return value.plan(_names) if isinstance(value, Shape) else (value.n, value.get())


def _names(shape: Shape) -> Raw:
    return Raw(msgpack.encode(shape.names))


def _revive(kind: type, plain: Any) -> RunningMean | Shape:
    if kind is Shape:
        # Saved state may have a track's subject before its names.
        names = plain[1] if plain and isinstance(plain[0], dict) else plain
        return shape_named(convert(names, tuple[Name, ...]))
    weight, mean = plain
    running = RunningMean()
    running.learn(mean, weight, weight)
    return running
