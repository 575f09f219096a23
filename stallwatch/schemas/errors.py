"""Errors, as they are shown to people."""

from traceback import extract_tb


class UserError(Exception):
    """A bad setting, source or destination. Its text is one line that names place and cause."""


def whereabouts(error: BaseException) -> str:
    """Only the kind and the place, since an exception's text may quote a record."""
    frame = extract_tb(error.__traceback__)[-1]
    file = "/".join(frame.filename.split("/")[-2:])
    return f"{type(error).__name__} at {file}:{frame.lineno}"
