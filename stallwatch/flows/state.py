"""The directory from which `run` carries on."""

import math
import pickle
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from bytewax.recovery import init_db_dir
from msgspec import DecodeError, Struct, json

from stallwatch.folders import claim, write_whole
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import SHARDS
from stallwatch.shards.snapshot import VERSION

LEAST_ROOM = 1 << 20
_REMEDY = "or give --state another directory to start afresh"


class _Versioned(Struct):
    version: int


class Manifest(_Versioned):
    shards: int
    tick: float
    publish_from: float | None  # the first start; what ended before it is only learned from


class State:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self.recovery = folder, folder / "recovery"
        self.journal = folder / "journal.sqlite3"
        self.actions = folder / "actions.sqlite3"
        self.input_log = folder / "input.sqlite3"
        self._manifest, self._tick = folder / "manifest.json", settings.time.tick
        self._claim = claim(folder)  # Bytewax has no lock, and two processes would double each page
        self._check_room()
        self.is_new = not self._manifest.exists()
        self.publish_from = -math.inf
        if not self.is_new:
            self._check()
        elif self.recovery.exists():
            raise UserError(f"{self._manifest} is missing: restore it, {_REMEDY}")

    def begin(self, publish_from: float) -> None:
        """Called once the sources have opened, so that a first try with a typo leaves nothing."""
        if self.is_new:
            self.publish_from = publish_from
        # Also for an older state, which is saved in this version from now on.
        start = self.publish_from if self.publish_from > -math.inf else None
        manifest = Manifest(VERSION, SHARDS, self._tick, start)
        write_whole(self._manifest, json.encode(manifest))
        if not self.recovery.exists():
            draft = self.recovery.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            init_db_dir(draft, 1)  # type: ignore[no-untyped-call]
            draft.rename(self.recovery)

    def has_checkpoint(self) -> bool:
        """Only while no dataflow runs on it."""
        if not self.recovery.exists():
            return False
        with closing(sqlite3.connect(self.recovery / "part-0.sqlite3")) as database:
            query = "SELECT 1 FROM snaps WHERE ser_change != ?"  # the steps save None each epoch
            return database.execute(query, [pickle.dumps(None)]).fetchone() is not None

    @contextmanager
    def blaming_a_full_disk(self) -> Iterator[None]:
        """Bytewax only panics, and SQLite often says no more than "disk I/O error"."""
        try:
            yield
        except Exception:
            # SQLite has given back the room of the save that failed, so ask for that too.
            self._check_room(sum(path.stat().st_size for path in self.recovery.iterdir()))
            raise

    def _check_room(self, more: int = 0) -> None:
        try:
            with TemporaryFile(dir=self.folder) as probe:
                for _ in range(1 + more // LEAST_ROOM):
                    probe.write(bytes(LEAST_ROOM))
        except OSError as error:
            raise UserError(
                f"cannot save the state in {self.folder}: {(error.strerror or '').lower()}; "
                "what was saved is intact, so make room and start again"
            ) from None

    def _check(self) -> None:
        try:
            data = self._manifest.read_bytes()
            if json.decode(data, type=_Versioned).version > VERSION:
                raise UserError(f"{self.folder} is from a newer stallwatch: upgrade, {_REMEDY}")
            manifest = json.decode(data, type=Manifest)
            if self.recovery.exists():
                self._check_store()
        except (DecodeError, sqlite3.Error) as error:
            raise UserError(f"{self.folder} is damaged ({error}): restore it, {_REMEDY}") from None
        if manifest.shards != SHARDS:
            raise UserError(f"{self.folder} has other shards than this release: go back, {_REMEDY}")
        if manifest.tick != self._tick:
            raise UserError(
                f"{self.folder} was made with time.tick = {manifest.tick:g}, and it is now "
                f"{self._tick:g}: set it back, {_REMEDY}"
            )
        if manifest.publish_from is not None:
            self.publish_from = manifest.publish_from

    def _check_store(self) -> None:
        """Bytewax would panic at a damaged store."""
        store = (self.recovery / "part-0.sqlite3").resolve()
        with closing(sqlite3.connect(f"{store.as_uri()}?mode=rw", uri=True)) as database:
            database.execute("SELECT count(*) FROM parts")
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
