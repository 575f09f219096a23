"""Named values that are kept for every subject, in a quarter of the memory of a dict."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import force_setattr

_encode = msgpack.Encoder(enc_hook=float).encode  # a plugin's numbers may be NumPy's


@lru_cache(maxsize=1024)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


class Packed(Struct, array_like=True, frozen=True, gc=False):
    names: tuple[str, ...]
    values: bytes

    def __post_init__(self) -> None:
        force_setattr(self, "names", _shared(self.names))

    @classmethod
    def of(cls, values: Mapping[str, object]) -> "Packed":
        """What is None is left out."""
        known = {name: value for name, value in values.items() if value is not None}
        return cls(tuple(known), _encode([*known.values()])) if known else NOTHING

    def unpacked(self) -> dict[str, Any]:
        return dict(zip(self.names, msgpack.decode(self.values), strict=True))


NOTHING = Packed((), _encode([]))
