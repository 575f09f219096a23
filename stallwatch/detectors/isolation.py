"""Keeps a plugin's cause from harming any other: what it raises is counted, and what it returns
is checked here, before it can reach saved state or a message."""

from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from typing import Any, TypeVar

from msgspec import ValidationError, convert, to_builtins
from msgspec.structs import replace

from stallwatch.detectors.cause import Chart
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas import plugin_errors
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.plugin_errors import BadPluginError

T = TypeVar("T")
LAST_TIME = 1e11  # seconds; a later onset is in milliseconds, or no time at all


def isolated(
    plugin: str, function: Callable[..., Any], check: Callable[[Any], T]
) -> Callable[..., T | None]:
    def call(*arguments: Any) -> T | None:
        try:
            result = function(*arguments)
            return None if result is None else check(result)
        except (Exception, SystemExit) as error:
            plugin_errors.note(plugin, error)
            return None

    return call


def checked_finding(symptom: object) -> Finding:
    if not isinstance(symptom, Symptom) or not hasattr(symptom, "detector"):
        raise BadPluginError("a detector must return None, or a Symptom that names its detector")
    if not _is_ours(type(symptom)) and symptom.detector in _our_detectors(Symptom):
        raise BadPluginError(f"the detector name {symptom.detector} is taken")
    found = _as_it_is_saved(symptom.finding(), Finding)
    _check_numbers(found.since, [found.value, found.expected, *found.details.values()])
    return found


def checked_verdict(verdict: object) -> Verdict:
    if not isinstance(verdict, Verdict):
        raise BadPluginError("diagnose must return None or a Verdict")
    verdict = _as_it_is_saved(verdict, Verdict)
    _check_numbers(verdict.since, [verdict.size, verdict.proof, *verdict.facts.values()])
    return verdict


def isolated_chart(plugin: str, chart: str | Chart) -> str | Chart:
    if isinstance(chart, str) or chart.read is None:
        return chart
    read = isolated(plugin, chart.read, _checked_readings)
    return replace(chart, read=lambda history, policy: read(history, policy) or {})


def _checked_readings(readings: Mapping[str, Any]) -> dict[str, float | None]:
    known = {name: float(value) for name, value in readings.items() if value is not None}
    return {name: value for name, value in known.items() if isfinite(value)}


def _as_it_is_saved(value: T, kind: type[T]) -> T:
    try:
        return convert(to_builtins(value), kind)
    except (TypeError, ValidationError) as error:  # their words name types and fields alone
        raise BadPluginError(f"its {kind.__name__.lower()} cannot be saved: {error}") from None


def _check_numbers(since: float, values: Iterable[object]) -> None:
    if not 0 <= since < LAST_TIME:
        raise BadPluginError("`since` must be a time, in seconds from 1970")
    if not all(isfinite(value) for value in values if isinstance(value, float)):
        raise BadPluginError("it gave a number that is infinite or NaN")


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("stallwatch.")


def _our_detectors(base: type[Symptom]) -> set[str]:
    ours = [kind for kind in base.__subclasses__() if _is_ours(kind)]
    return {getattr(kind, "detector", "") for kind in ours}.union(*map(_our_detectors, ours))
