"""The log, on standard error: a line for each event, for people or as JSON."""

import logging
from datetime import UTC, datetime

_HANDLER = logging.StreamHandler()
_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from stallwatch.schemas.phrases import printable

        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return f"stallwatch: {level}{printable(_message(record))}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        import json

        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        return json.dumps(fields | extra, default=str)


def _message(record: logging.LogRecord) -> str:
    from stallwatch.schemas.errors import whereabouts

    error = record.exc_info[1] if record.exc_info else None
    return f"{record.getMessage()}: {whereabouts(error)}" if error else record.getMessage()


FORMATS = {"text": _Text, "json": _Json}


def log_as(name: str) -> None:
    _HANDLER.setFormatter(FORMATS[name]())
    log = logging.getLogger("stallwatch")
    log.addHandler(_HANDLER)
    log.setLevel(logging.INFO)
