"""Where `record` puts records: a recording, or a topic."""

from pathlib import Path
from typing import Protocol

from stallwatch.folders import check_free
from stallwatch.formats.native import encode
from stallwatch.intake.recording import Recording
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch, Record, records_of
from stallwatch.schemas.settings import Settings


class Store(Protocol):
    def add(self, batch: Batch) -> None: ...

    def flush(self) -> None:
        """After a ConnectionError, what was added is kept for the next try."""

    def close(self) -> None: ...


def open_store(target: str, settings: Settings, force: bool) -> Store:
    if target.startswith("kafka://"):
        return TopicStore(target, settings)
    if "://" in target or target == "-":
        raise UserError("--to: a recording goes to a file, or to kafka://HOST:PORT/TOPIC")
    return FileStore(Path(target), force)


class FileStore:
    """Touches the file only when there is something to save, so a failed try costs nothing."""

    def __init__(self, path: Path, force: bool) -> None:
        check_free(path, force)
        self._path, self._force = path, force
        self._recording: Recording | None = None

    def add(self, batch: Batch) -> None:
        if batch.records:
            self._recording = self._recording or Recording(self._path, self._force)
            self._recording.write(records_of(batch.records), batch.arrived)

    def flush(self) -> None:
        if self._recording:
            self._recording.flush()

    def close(self) -> None:
        if self._recording:
            self._recording.close()


class TopicStore:
    """Messages are stamped now: under their own times, retention might delete them at once."""

    def __init__(self, url: str, settings: Settings) -> None:
        from stallwatch.destinations.kafka import TopicWriter

        self._writer = TopicWriter(url, settings)
        self._unsent: list[Record] = []
        self.flush()

    def add(self, batch: Batch) -> None:
        self._unsent += records_of(batch.records)

    def flush(self) -> None:
        from stallwatch.destinations.kafka import Entry

        try:
            self._writer.write(Entry(key_of(record), encode(record)) for record in self._unsent)
        except ConnectionError as error:
            raise ConnectionError(f"{self._writer.name}: {error}") from None
        self._unsent = []

    def close(self) -> None:
        self._writer.close()


def key_of(record: Record) -> bytes:
    """One subject's records share a partition, and so keep their order."""
    subject = record.subject
    return f"{subject.system}/{subject.cluster}/{subject.name}".encode()
