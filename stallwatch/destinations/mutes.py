"""Mutes as small files, which `stallwatch mute` writes and running services read."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from msgspec import DecodeError, json
from msgspec.structs import replace

from stallwatch.folders import digest, state_home, write_whole
from stallwatch.incidents.mute import covering
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import DAY
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import Subject

log = logging.getLogger(__name__)

LONGEST = 90 * DAY


class Mutes:
    def __init__(self, state: str | None) -> None:
        """Those of a state directory, and those that hold for all that this user runs."""
        homes = [Path(state), state_home()] if state else [state_home()]
        self.folders = [home / "mutes" for home in dict.fromkeys(homes)]
        self._unreadable: set[Path] = set()

    def all(self) -> list[Silence]:
        """The latest for each subject. One that is over is kept, so that a partner ends it too."""
        by_age = sorted(self._stored().values(), key=lambda silence: silence.at)
        return list({silence.subject: silence for silence in by_age}.values())

    def current(self, now: float) -> list[Silence]:
        return [silence for silence in self.all() if silence.until.timestamp() > now]

    def add(self, silence: Silence, now: float) -> None:
        for path, old in self._stored().items():
            if old.subject == silence.subject or _is_forgotten(old, now):
                path.unlink(missing_ok=True)
        folder, subject = self.folders[0], silence.subject
        folder.mkdir(parents=True, exist_ok=True)
        name = digest([subject.system, subject.cluster, subject.name])
        write_whole(folder / f"{name}.json", json.encode(silence))

    def end(self, subject: Subject, now: float) -> bool:
        if not any(silence.subject == subject for silence in self.current(now)):
            return False
        moment = datetime.fromtimestamp(now, UTC)
        for path, silence in self._stored().items():
            if silence.subject == subject:
                write_whole(path, json.encode(replace(silence, until=moment, at=moment)))
        return True

    def merge(self, silences: list[Silence], now: float) -> None:
        """Takes those of a partner that are newer than ours."""
        known = {silence.subject: silence.at for silence in self.all()} if silences else {}
        for silence in silences:
            is_newer = silence.subject not in known or silence.at > known[silence.subject]
            if is_newer and not _is_forgotten(silence, now):
                self.add(silence, now)

    def _stored(self) -> dict[Path, Silence]:
        found = {}
        for path in sorted(path for folder in self.folders for path in _files(folder)):
            try:
                found[path] = json.decode(path.read_bytes(), type=Silence)
            except FileNotFoundError:
                continue  # it has just been replaced
            except (OSError, DecodeError, UnicodeDecodeError) as error:
                if path not in self._unreadable:
                    log.warning("%s mutes nothing: %s", path, error)
                    self._unreadable.add(path)
        return found


def _is_forgotten(silence: Silence, now: float) -> bool:
    """It is over, and so is any that it replaced."""
    return max(silence.until.timestamp(), silence.at.timestamp() + LONGEST) <= now


def _files(folder: Path) -> list[Path]:
    try:
        return list(folder.glob("*.json"))
    except OSError:  # a service is often kept out of home directories
        return []


def muting(silences: list[Silence], message: Incident) -> Silence | None:
    affected = message.facts.get("affected")
    names = affected if isinstance(affected, list) else []
    return covering(silences, message.subject, names, message.labels)
