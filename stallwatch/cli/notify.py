"""The flags of `stallwatch notify`, as settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stallwatch.cli.config import known_cause, load_settings
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings


def notify_settings(
    source: str | None,
    config: Path | None,
    severity: str | None,
    causes: Sequence[str],
    labels: Sequence[str],
    **flags: Any,
) -> Settings:
    settings = load_settings(config)
    chosen: dict[str, Any] = {
        "severity": severity,
        "causes": tuple(
            known_cause(word.strip(), "--cause") for words in causes for word in words.split(",")
        ),
        "labels": dict(map(_label, labels)),
    }
    flags["filter"] = replace(settings.filter, **{k: v for k, v in chosen.items() if v})
    flags["sources"] = source and (source,)
    settings = replace(settings, **{name: value for name, value in flags.items() if value})
    if not settings.to:
        raise UserError("say where to deliver, with --to (see --help)")
    return settings


def _label(text: str) -> tuple[str, str]:
    name, equals, glob = text.partition("=")
    if not name or not equals:
        raise UserError(f"--label: write {text!r} as NAME=VALUE")
    return name, glob
