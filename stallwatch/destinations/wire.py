"""An incident message as JSON."""

from typing import Any
from urllib.parse import quote

from msgspec import ValidationError, json, to_builtins

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import printable


def as_json(message: Incident) -> bytes:
    """40 and 40.0 give the same bytes, since a message that was stored comes back with floats."""
    return json.encode(_whole(to_builtins(message)))


def message_id(message: Incident) -> str:
    """Names one message, in characters that are safe in a header and in what a webhook signs."""
    return f"{quote(message.id, safe='').replace('.', '%2E')}-{message.seq}"


def cloudevents_headers(message: Incident) -> dict[str, str]:
    """The Kafka binding's binary mode, which leaves the value as it is."""
    subject = message.subject
    return {
        "content-type": "application/json",
        "ce_specversion": "1.0",
        "ce_id": message_id(message),
        "ce_source": "/stallwatch",
        "ce_type": f"stallwatch.incident.{message.status}",
        "ce_time": to_builtins(message.at),
        "ce_subject": printable(f"{subject.system}/{subject.cluster}/{subject.name}"),
    }


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_whole(each) for each in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def from_json(data: bytes) -> Incident:
    message = json.decode(data, type=Incident)
    years = message.at.year, message.started_at.year
    if message.seq >= 2**53 or not all(1900 < year < 9000 for year in years):
        raise ValidationError("its seq or one of its times is out of range")
    return message
