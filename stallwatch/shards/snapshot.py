"""State as versioned plain data."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Name
from stallwatch.series.shape import Shape, shape_named

VERSION = 2
_MAP = b"\xdf"  # in msgpack, followed by its size
State = TypeVar("State")


def save(state: object) -> bytes:
    return encode((VERSION, state))


def in_parts(state: Struct, keys: list[Any], values: Iterable[bytes]) -> Iterator[bytes]:
    """What `save` would give, if the first field held these keys and encoded values."""
    field, size = state.__struct_fields__[0], _MAP + len(keys).to_bytes(4)
    before, _, after = save(replace(state, **{field: Raw(size)})).partition(size)
    yield before + size
    yield from (encode(key) + value for key, value in zip(keys, values, strict=True))
    yield after


def encode(state: object) -> bytes:
    return msgpack.encode(state, enc_hook=_plain)


def load(saved: bytes, shape: type[State], migrate: Callable[[Raw], object]) -> State:
    """`migrate` turns the state of version 1 into the plain data of this version."""
    version, state = msgpack.decode(saved, type=tuple[int, Raw])
    if version > VERSION:
        raise UserError(
            f"the saved state has version {version}; this release reads up to {VERSION}"
        )
    if version < VERSION:
        state = Raw(encode(migrate(state)))
    return msgpack.decode(state, type=shape, dec_hook=_revive)


def decoder(shape: type[State]) -> Callable[[bytes], State]:
    """For what `encode` has made of a part of the state."""
    return msgpack.Decoder(shape, dec_hook=_revive).decode


def _plain(shape: Shape) -> Raw:
    return shape.plan(_names)


def _names(shape: Shape) -> Raw:
    return Raw(msgpack.encode(shape.names))


def _revive(kind: type, plain: Any) -> Shape:
    # Saved state may have a track's subject before its names.
    return _shape(msgpack.encode(plain[1] if plain and isinstance(plain[0], dict) else plain))


@lru_cache(maxsize=1024)
def _shape(names: bytes) -> Shape:
    return shape_named(msgpack.decode(names, type=tuple[Name, ...]))
