"""The state directory of a service that names none. It follows the service as sources change."""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from stallwatch.destinations.marks import source_marks
from stallwatch.folders import claim, digest, state_home, write_whole
from stallwatch.io.urls import is_path, public_name
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings

OWNER = "owner.json"


class Owner(Struct):
    """Hashes of the names of the sources and destinations that a directory was last used with."""

    sources: set[str]
    destinations: set[str]


def default_directory(settings: Settings) -> Path:
    """That of this set of sources. If there is none, that of a stopped service much like this."""
    names = {_name(source) for source in settings.sources}
    folder, owner = _directory_for(names), _owner(settings)
    if not (folder / "manifest.json").exists():
        for former in [*_alike(owner), *_without_owner(names)]:
            with suppress(UserError, OSError), claim(former):  # it may be in use
                with claim(folder) as lock:  # which a start that failed may have left
                    Path(lock.name).unlink()
                former.rename(folder)  # only onto one that is empty
                break
    return folder


def note_owner(folder: Path, settings: Settings) -> None:
    write_whole(folder / OWNER, json.encode(_owner(settings), order="deterministic"))


def _name(source: str) -> str:
    """Which a new password does not change."""
    return str(Path(source).resolve()) if is_path(source) and source != "-" else public_name(source)


def _directory_for(names: set[str]) -> Path:
    return state_home() / digest(sorted(names))


def _owner(settings: Settings) -> Owner:
    places = {digest([public_name(place)]) for place in settings.to or ["terminal"]}
    return Owner(set(source_marks(settings.sources).split()), places)


def _alike(owner: Owner) -> list[Path]:
    """With a source and a destination in common: a trial at the terminal takes no pager's state."""
    found = []
    for path in state_home().glob(f"*/{OWNER}"):
        with suppress(OSError, DecodeError):
            other = json.decode(path.read_bytes(), type=Owner)
            if (
                common := owner.sources & other.sources
            ) and owner.destinations & other.destinations:
                found.append((len(common), path.stat().st_mtime, path.parent))
    return [folder for *_, folder in sorted(found, reverse=True)]


def _without_owner(names: set[str]) -> list[Path]:
    """The first release noted none, so only the name tells: that of all sources but one, or one."""
    subsets = [subset for name in sorted(names) for subset in (names - {name}, {name})]
    folders = map(_directory_for, sorted(subsets, key=len, reverse=True))
    return [f for f in folders if (f / "manifest.json").exists() and not (f / OWNER).exists()]
