"""Directories that one process keeps its own files in."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from stallwatch.schemas.errors import UserError


def state_home() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(home) / "stallwatch"


def digest(names: Iterable[str]) -> str:
    """A short name for these names together, fit for a file."""
    return hashlib.sha256("\n".join(names).encode(errors="replace")).hexdigest()[:12]


def claim(folder: Path, lock_name: str = ".lock") -> BinaryIO:
    """Makes the folder, and keeps other processes out for as long as the result is open."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / lock_name).open("ab")
    except OSError as error:
        raise UserError(f"{folder}: cannot keep files there: {error.strerror}") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise UserError(f"{folder} is in use by another stallwatch") from None
    return lock


def check_free(path: Path, force: bool) -> None:
    """Before the long work, not after it."""
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"{path}: name a file in a folder that exists")
    if path.exists() and not force:
        raise UserError(f"{path} exists; add --force to replace it")


def write_whole(path: Path, data: bytes, like: Path | None = None) -> None:
    """A crash leaves the file complete or absent. It gets the permissions of `like` first."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        if like:
            shutil.copymode(like, draft)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
