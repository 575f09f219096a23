"""The folder of `run --record`: numbered recordings, each with the checkpoint it starts from."""

import re
from pathlib import Path
from typing import NamedTuple

from backports import zstd
from msgspec import DecodeError, Struct, convert, msgpack
from msgspec.structs import replace

from stallwatch.folders import write_whole
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import Checkpoint
from stallwatch.schemas.policy import DEFAULT_PAUSE, Policy
from stallwatch.schemas.settings import Override, Settings
from stallwatch.sources.files.source import CHECKPOINT_SUFFIX

VERSION = 2
_NAME = re.compile(r"(segment-\d{8})\.jsonl\.zst")


class _Stored(Struct):
    version: int
    checkpoint: bytes


class Segment(NamedTuple):
    folder: Path
    name: str

    @property
    def recording(self) -> Path:
        return self.folder / f"{self.name}.jsonl.zst"

    @property
    def checkpoint(self) -> Path:
        return self.folder / f"{self.name}{CHECKPOINT_SUFFIX}"

    def size(self) -> int:
        return sum(
            path.stat().st_size for path in (self.recording, self.checkpoint) if path.exists()
        )

    def delete(self) -> None:
        self.checkpoint.unlink(missing_ok=True)
        self.recording.unlink(missing_ok=True)

    def save(self, checkpoint: Checkpoint) -> None:
        packed = zstd.compress(msgpack.encode(checkpoint))
        write_whole(self.checkpoint, msgpack.encode(_Stored(VERSION, packed)))

    def load(self) -> Checkpoint:
        try:
            stored = msgpack.decode(self.checkpoint.read_bytes(), type=_Stored)
            if stored.version > VERSION:
                raise UserError(f"{self.checkpoint} is from a newer stallwatch: upgrade")
            found = msgpack.decode(zstd.decompress(stored.checkpoint), type=Checkpoint)
            settings = with_typed_policies(found.settings)
            if stored.version == 1 and settings.defaults.pause == DEFAULT_PAUSE:
                # That version stored the default as if a person had set it.
                settings = replace(settings, defaults=settings.defaults.updated({"pause": None}))
            return replace(found, settings=settings)
        except (DecodeError, zstd.ZstdError) as error:
            raise UserError(f"{self.checkpoint} is damaged: {error}") from None


def with_typed_policies(settings: Settings) -> Settings:
    """Decoding leaves the values of [[subjects]] tables as plain data."""
    return replace(settings, subjects=tuple(map(_typed, settings.subjects)))


def _typed(override: Override) -> Override:
    policy = convert(override.values, Policy)
    return replace(override, values={name: getattr(policy, name) for name in override.values})


def judging(settings: Settings) -> Settings:
    """What decides the messages. The rest may hold secrets, and is never stored."""
    return Settings(
        time=settings.time,
        defaults=settings.defaults,
        subjects=settings.subjects,
        public_url=settings.public_url,
    )


def segments_in(folder: Path) -> list[Segment]:
    names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    return [Segment(folder, found[1]) for name in names if (found := _NAME.fullmatch(name))]


def next_segment(folder: Path) -> Segment:
    numbers = [int(segment.name[-8:]) for segment in segments_in(folder)]
    return Segment(folder, f"segment-{max(numbers, default=0) + 1:08d}")
