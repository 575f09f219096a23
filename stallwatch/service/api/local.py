"""The files in a state directory by which the command line finds its service, and the token."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from stallwatch.folders import state_home, write_whole

TOKEN_VARIABLE = "STALLWATCH_TOKEN"
TOKEN, ADDRESS = "token", "server.json"


class _Address(Struct):
    url: str
    pid: int


def given_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def saved_token(folder: Path) -> str:
    try:
        return (folder / TOKEN).read_text(errors="replace").strip()
    except OSError:
        return ""


def service_token(folder: Path | None) -> str:
    """With none given, that of the state directory, which only its owner can read."""
    if token := given_token() or (saved_token(folder) if folder else ""):
        return token
    token = secrets.token_hex(32)
    if folder:
        (folder / TOKEN).unlink(missing_ok=True)
        (folder / TOKEN).touch(mode=0o600)
        (folder / TOKEN).write_text(f"{token}\n")
    return token


@contextmanager
def announcing(folder: Path, url: str) -> Iterator[None]:
    write_whole(folder / ADDRESS, json.encode(_Address(url, os.getpid())))
    try:
        yield
    finally:
        (folder / ADDRESS).unlink(missing_ok=True)


def running_services(state: str | None) -> dict[str, Path]:
    """The state directory of each, by its URL: the one that is named, or else this user's."""
    found = {}
    for path in [Path(state) / ADDRESS] if state else sorted(state_home().glob(f"*/{ADDRESS}")):
        with suppress(OSError, DecodeError):
            address = json.decode(path.read_bytes(), type=_Address)
            os.kill(address.pid, 0)  # after a crash, its port may be another program's
            found[address.url] = path.parent
    return found
