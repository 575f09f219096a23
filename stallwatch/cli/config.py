"""Reads stallwatch.toml."""

import os
import re
import tomllib
from collections.abc import Collection
from datetime import time
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import ValidationError, convert, inspect
from msgspec.structs import astuple, replace

from stallwatch.cli.durations import parse_duration
from stallwatch.cli.plugins import with_plugins
from stallwatch.cli.rules import with_rules_resolved
from stallwatch.io.urls import refuse_missing_scheme
from stallwatch.schemas import plugin_errors
from stallwatch.schemas.connections import Tls
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import LENGTH_OF_TIME, Policy
from stallwatch.schemas.settings import GLOBS, Override, Settings

DEFAULT_PATH = Path("stallwatch.toml")
SHORTEST_TICK, LONGEST_TICK = 0.1, 300
_POLICY, _SETTINGS = inspect.multi_type_info([Policy, Settings])
_ENVIRONMENT = re.compile(r"\$(\$?)\{(\w+)\}")
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


def load_settings(path: Path | None) -> Settings:
    if path is None and not DEFAULT_PATH.exists():
        return with_plugins(Settings())
    path = path or DEFAULT_PATH
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        settings = _converted(_prepared(table, _SETTINGS, ""), Settings, "")
        settings = with_rules_resolved(with_plugins(_anchored(settings, path.parent)))
        _check_filters(settings)
    except OSError as error:
        raise UserError(f"{path}: {(error.strerror or '').lower()}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: this is not UTF-8, which TOML must be: save it so") from None
    except (tomllib.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    except (ValueError, RecursionError):
        raise UserError(f"{path}: a value is far too long, or nested too deeply") from None
    if not SHORTEST_TICK <= settings.time.tick <= LONGEST_TICK:
        raise UserError(f"{path}: time.tick: must be between {SHORTEST_TICK} and {LONGEST_TICK} s")
    return settings


def _check_filters(settings: Settings) -> None:
    filters = {f"receivers.{name}": each for name, each in settings.receivers.items()}
    for table, each in ({"filter": settings.filter} | filters).items():
        for key in ("causes", "except_causes"):
            for word in getattr(each, key):
                known_cause(word, f"{table}.{key}")


def known_cause(word: str, place: str) -> str:
    from stallwatch.detectors.evaluate import causes  # slow to import, and seldom needed

    names = causes().names()
    # It may be that of a plugin that did not load, which must not stop the rest.
    if word.lower() not in names and not plugin_errors.totals():
        raise UserError(f"{place}: {word!r} is unknown; {suggestion(word, names)}")
    return word.lower()


def _anchored(settings: Any, folder: Path) -> Settings:
    """Paths in a settings file mean the same from wherever it is used."""

    def anchor(place: str) -> str:
        try:
            return place if place == "-" or ":" in place else str(folder / Path(place).expanduser())
        except RuntimeError:
            raise UserError(f"{place}: there is no such home directory") from None

    anchored: Settings = replace(
        settings,
        sources=tuple(map(anchor, settings.sources)),
        to=tuple(to if _is_receiver(to, settings) else anchor(to) for to in settings.to),
        receivers={
            name: replace(each, ca_file=each.ca_file and anchor(each.ca_file))
            for name, each in settings.receivers.items()
        },
        plugins=tuple(map(anchor, settings.plugins)),
        tls=Tls(*(path and anchor(path) for path in astuple(settings.tls))),
        ping=settings.ping and anchor(settings.ping),
        state=settings.state and anchor(settings.state),
    )
    return anchored


def _is_receiver(place: str, settings: Settings) -> bool:
    """Where there are receivers, a bare word is meant as one, even if it is misspelt."""
    is_word = bool(re.fullmatch(r"\w[\w-]*", place))
    return place in settings.receivers or (is_word and bool(settings.receivers))


def _converted(value: Any, kind: type, key: str) -> Any:
    try:
        return convert(value, kind, strict=False)  # lax, since the environment holds only text
    except ValidationError as error:
        what, _, where = str(error).partition(" - at ")
        what = re.sub(r"`(\w+)(?: \| null)?`", lambda m: _TYPE_WORDS.get(m[1], m[1]), what)
        what = re.sub(r"Object missing required field (\w+)", r"\1 is missing", what)
        where = re.sub(r"\[(\d+)]", lambda m: f"[{int(m[1]) + 1}]", where.strip("`$"))
        raise UserError(f"{(key + where).lstrip('.')}: {what[0].lower()}{what[1:]}") from None


def _prepared(value: Any, kind: inspect.Type, key: str) -> Any:
    """Turns what people write into what msgspec converts, with kinder errors than it gives."""
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if isinstance(kind, inspect.VarTupleType):
        items = value if isinstance(value, list) else [value]
        return [_prepared(v, kind.item_type, f"{key}[{n}]") for n, v in enumerate(items, 1)]
    if isinstance(value, str):
        return _text(_ENVIRONMENT.sub(lambda found: _variable(found, key), value), kind, key)
    if isinstance(value, dict) and isinstance(kind, inspect.DictType):
        return {k: _prepared(v, kind.value_type, f"{key}.{k}") for k, v in _flat(value, kind)}
    if isinstance(value, dict) and isinstance(kind, inspect.StructType):
        return _override(value, key) if kind.cls is Override else _table(value, kind, key)
    if isinstance(value, float) and not abs(value) < 1e18:
        raise UserError(f"{key}: {value} is not a usable number")
    return value


def _flat(table: dict[str, Any], kind: inspect.DictType) -> list[tuple[str, Any]]:
    """TOML nests a key such as `sasl.username` unless it is quoted, but both mean the same."""
    if isinstance(kind.value_type, inspect.DictType | inspect.StructType):
        return list(table.items())
    pairs = []
    for name, value in table.items():
        inner = _flat(value, kind) if isinstance(value, dict) else None
        pairs += [(name, value)] if inner is None else [(f"{name}.{k}", v) for k, v in inner]
    return pairs


def _table(table: dict[str, Any], kind: Any, key: str, also: Collection[str] = ()) -> Any:
    kinds = {field.encode_name: field.type for field in kind.fields}
    prepared = {}
    for name, value in table.items():
        place = f"{key}.{name}".lstrip(".")
        if name not in kinds:
            raise UserError(f"{place}: there is no such setting; {_hint(name, [*kinds, *also])}")
        prepared[name] = _prepared(value, kinds[name], place)
    return prepared


def _hint(name: str, siblings: list[str]) -> str:
    elsewhere = [
        f"it belongs under [{section.name}]"
        for section in getattr(_SETTINGS, "fields", ())
        if any(field.encode_name == name for field in getattr(section.type, "fields", ()))
    ]
    return elsewhere[0] if elsewhere else suggestion(name, siblings)


def suggestion(word: str, choices: Collection[str]) -> str:
    near = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {near[0]!r}?" if near else f"the choices are {', '.join(choices)}"


def _override(table: dict[str, Any], key: str) -> dict[str, Any]:
    globs = {k: _prepared(v, inspect.StrType(), key) for k, v in table.items() if k in GLOBS}
    if "match_labels" in table:
        globs["match_labels"] = table["match_labels"]
    rest = {k: v for k, v in table.items() if k not in globs}
    values = _table(rest, _POLICY, key, (*GLOBS, "match_labels"))
    policy = _converted(values, Policy, key)
    return globs | {"values": {name: getattr(policy, name) for name in values}}


def _variable(found: re.Match[str], key: str) -> str:
    if found[1]:
        return found[0][1:]
    if found[2] not in os.environ:
        raise UserError(f"{key}: the environment variable {found[2]} is not set")
    return os.environ[found[2]]


def _text(text: str, kind: inspect.Type, key: str) -> Any:
    if "\0" in text:
        raise UserError(f"{key}: text cannot hold a null character")
    try:
        if "." not in key or key.endswith(".url"):
            refuse_missing_scheme(text)
        if getattr(kind, "extra_json_schema", None) == {"description": LENGTH_OF_TIME}:
            return parse_duration(text)
        if isinstance(kind, inspect.TimeType):
            return _time_of_day(text)
        if key.endswith("timezone"):
            check_timezone(text)
    except (ValueError, UserError) as error:
        raise UserError(f"{key}: {error}") from None
    if isinstance(kind, inspect.LiteralType | inspect.EnumType):
        choices = kind.values if isinstance(kind, inspect.LiteralType) else tuple(kind.cls)
        if text.lower() not in choices:
            raise UserError(f"{key}: {text!r} is unknown; {suggestion(text, [*map(str, choices)])}")
        return text.lower()
    return text.lower() if re.search(r"causes\[\d+]$", key) else text


def _time_of_day(text: str) -> time:
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]|24(?=:00$)):([0-5]\d)(?::([0-5]\d))?", text)):
        raise ValueError(f'{text!r} is not a time of day, such as "22:00"')
    return time(int(found[1]) % 24, int(found[2]), int(found[3] or 0))


def check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone, such as "Europe/Berlin"') from None
