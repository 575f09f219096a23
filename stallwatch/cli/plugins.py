"""Loads plugins: those that are installed, and the files that the settings name."""

import importlib.util
import logging
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import ValidationError, convert, to_builtins
from msgspec.structs import replace

from stallwatch.schemas import plugin_errors
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.plugin_errors import BadPluginError
from stallwatch.schemas.settings import Settings

if TYPE_CHECKING:
    from stallwatch.plugin import Plugin

log = logging.getLogger(__name__)

GROUP = "stallwatch.plugins"
RESERVED = ("kafka", "file", "http", "https")  # destinations that are no receivers
_loaded: list["Plugin"] | None = None


def with_plugins(settings: Settings) -> Settings:
    """Loads them, and adds the metrics that they name."""
    metrics, watch = settings.input.metrics, settings.input.watch
    for plugin in load(settings.plugins):
        metrics, watch = (*metrics, *plugin.metrics), (*watch, *plugin.watch)
    return replace(settings, input=replace(settings.input, metrics=metrics, watch=watch))


def load(files: Sequence[str], quiet: bool = False) -> list["Plugin"]:
    """Once for each process, so that a reload cannot set it apart from its workers."""
    global _loaded
    if missing := [file for file in files if not Path(file).is_file()]:
        raise UserError(f"plugins: there is no file {missing[0]}")
    if _loaded is None:
        installed = sorted(entry_points(group=GROUP), key=lambda entry: entry.name)
        found: list[tuple[str, Callable[[], object]]] = [(e.name, e.load) for e in installed]
        found += [(Path(file).stem, partial(_from_file, file, n)) for n, file in enumerate(files)]
        _loaded = []
        if found and (command := click.get_current_context(silent=True)):
            command.call_on_close(_report_errors)
        for name, get in found:
            try:
                _loaded.append(_install(name, get()))
            except (Exception, SystemExit) as error:
                what = plugin_errors.note(name, error)
                if not quiet:  # it has seen no data yet, so its own words give nothing away
                    more = "" if isinstance(error, BadPluginError) else f": {error}"
                    log.error("plugin %s is left out, and all else goes on: %s%s", name, what, more)
    return _loaded


def _from_file(file: str, number: int) -> object:
    spec = importlib.util.spec_from_file_location(f"stallwatch_plugin_{number}", file)
    if spec is None or spec.loader is None:
        raise BadPluginError("its file's name must end in .py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:  # its traceback has no line of the file
        raise BadPluginError(str(error)) from None
    return getattr(module, "PLUGIN", None)


def _install(name: str, plugin: object) -> "Plugin":
    """All of it or nothing. The imports are here, since most commands meet no plugin."""
    from stallwatch.destinations.receivers import KINDS
    from stallwatch.destinations.receivers.isolation import isolated_kind
    from stallwatch.detectors import evaluate
    from stallwatch.formats.mapping.catalogue import catalogue
    from stallwatch.plugin import Plugin

    if not isinstance(plugin, Plugin):
        raise BadPluginError("its entry point, or PLUGIN in its file, must be a Plugin")
    for word in plugin.receivers:
        if word in KINDS or word in RESERVED or not re.fullmatch(r"[a-z][a-z0-9]+", word):
            raise BadPluginError(f"the receiver {word!r} needs a free name, in small letters")
    try:
        metrics = convert(to_builtins(plugin.metrics), list[MetricRow])
        watch = convert(plugin.watch, list[str])
        catalogue(metrics)
    except (ValidationError, UserError) as error:
        raise BadPluginError(f"its metrics: {error}") from None
    kinds = {word: isolated_kind(name, kind) for word, kind in plugin.receivers.items()}
    evaluate.use(evaluate.causes().with_plugin(name, plugin.causes))
    KINDS.update(kinds)
    return replace(plugin, metrics=metrics, watch=watch)


def _report_errors() -> None:
    for each in plugin_errors.totals():
        log.warning("%s", plugin_errors.words(*each))
