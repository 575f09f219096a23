"""`stallwatch schema`."""

from typing import Any

from msgspec import json

from stallwatch.detectors.registry import CAUSES
from stallwatch.schemas import messages
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import LENGTH_OF_TIME
from stallwatch.schemas.settings import GLOBS, Settings

_TYPES: dict[str, type] = {
    "incident": Incident,
    "sample": messages.Sample,
    "job-event": messages.JobEvent,
    "registry": messages.Registry,
    "settings": Settings,
}
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def json_schema(name: str) -> str:
    kind = _TYPES[name]
    parts = json.schema(kind)["$defs"]
    if kind is Incident:
        parts["Incident"]["properties"]["cause"]["examples"] = sorted({c.name for c in CAUSES})
    if kind is Settings:
        parts = _as_people_write(parts)
        policy, globs = parts["Policy"], parts["Override"]["properties"]
        properties = {glob: globs[glob] for glob in (*GLOBS, "match_labels")} | policy["properties"]
        parts["Override"] |= {"properties": properties, "additionalProperties": False}
    schema = {"$schema": _DIALECT, **parts.pop(kind.__name__)} | ({"$defs": parts} if parts else {})
    return json.format(json.encode(schema)).decode()


def _as_people_write(schema: Any) -> Any:
    """In stallwatch.toml a length of time may be text, and a time of day needs no seconds."""
    if isinstance(schema, list):
        return [_as_people_write(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("description") == LENGTH_OF_TIME:
        return schema | {"type": ["number", "string"]}
    if schema.get("format") == "time":
        return {"type": "string", "examples": ["22:00"]}
    return {key: _as_people_write(value) for key, value in schema.items()}
