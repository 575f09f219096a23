"""A job's error may quote its arguments, so only its class is kept unless the user asks."""

import re
from contextlib import suppress

import orjson

from stallwatch.formats.limits import MAX_TEXT

_NAME = r"[A-Za-z_]\w{0,80}(?:(?:\.|::|\$|\\)[A-Za-z_]\w{0,80}){0,9}"
_LEADING = re.compile(rf"(?:#<|\*\* \()?({_NAME})(?:$|[:()]| \(| -)", re.MULTILINE)
_CLASS = re.compile(r"::|Error|Exception|Timeout|(^|\.)([A-Z]+[a-z]+){2,}$")
_LONE_WORD = re.compile(r"[A-Za-z_]{1,40}")


def error_of(error: object, keep_text: bool) -> str:
    if isinstance(error, dict):
        error = error.get("class") or error.get("type") or error.get("name")
    if not isinstance(error, str):
        return ""
    error = error.strip()
    if keep_text:
        return error[:MAX_TEXT].encode(errors="replace").decode()
    if error.startswith("Traceback"):
        error = next((line for line in error.splitlines()[1:] if line[:1].strip()), "")
    if _LONE_WORD.fullmatch(error):
        return error
    leading = _LEADING.match(error)
    return leading[1] if leading and _CLASS.search(leading[1]) else ""


def last_error(cell: object) -> object:
    """Libraries keep an error as an object, or a list of them, which a dump writes as text."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        is_array = cell.startswith('{"{')  # as PostgreSQL prints one
        with suppress(orjson.JSONDecodeError):
            return last_error(orjson.loads(f"[{cell[1:-1]}]" if is_array else cell))
    if isinstance(cell, list):
        return last_error(cell[-1]) if cell else None
    if isinstance(cell, dict):
        return cell.get("exception_class") or cell.get("error") or cell
    return cell
