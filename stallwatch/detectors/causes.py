"""The causes in force: the registry's, and those of plugins."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from stallwatch.detectors.cause import CauseSpec, Detector, Drawing, Family, Need
from stallwatch.detectors.isolation import (
    checked_finding,
    checked_verdict,
    isolated,
    isolated_chart,
)
from stallwatch.detectors.queue import screen
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.plugin_errors import BadPluginError
from stallwatch.schemas.policy import Policy

PluginDetector = Callable[[Any, Policy], Finding | None]


class Plan(Struct):
    """What is run for one family of subjects."""

    causes: list[CauseSpec]
    detectors: list[Detector]
    screened: Callable[[tuple[bool, ...]], list[Detector]]  # those that a queue's signs call for
    context: list[Detector]
    plugin_detectors: list[PluginDetector]
    plugin_context: list[PluginDetector]


class Causes:
    def __init__(
        self, specs: Sequence[CauseSpec], of_plugins: dict[Detector, PluginDetector] | None = None
    ) -> None:
        self.specs, self._of_plugins = list(specs), of_plugins or {}
        self.plans = {family: self._plan(family) for family in Family}

    def names(self) -> list[str]:
        return list(dict.fromkeys(spec.name for spec in self.specs))

    def runbook(self, name: str) -> str:
        texts = (spec.runbook.strip() for spec in self.specs if spec.name == name)
        return "\n\n".join(dict.fromkeys(filter(None, texts)))

    def with_plugin(self, plugin: str, added: Sequence[CauseSpec]) -> "Causes":
        specs, of_plugins = list(self.specs), dict(self._of_plugins)
        for spec in added:
            names = [each.name for each in specs]
            _check(spec, names)
            known = {each for old in specs for each in (*old.detectors, *old.context)}
            for detector in {*spec.detectors, *spec.context} - known:
                of_plugins[detector] = isolated(plugin, detector, checked_finding)
            diagnose = isolated(plugin, spec.diagnose, checked_verdict)
            charts = tuple(isolated_chart(plugin, chart) for chart in spec.charts)
            spec = replace(spec, family=Family(spec.family), diagnose=diagnose, charts=charts)
            specs.insert(names.index(spec.before) if spec.before else len(specs) - 1, spec)
        return Causes(specs, of_plugins)

    def _plan(self, family: Family) -> Plan:
        causes = [spec for spec in self.specs if spec.family in (family, Family.ANY)]
        detectors = dict.fromkeys(each for cause in causes for each in cause.detectors)
        context = dict.fromkeys(each for cause in causes for each in cause.context)
        theirs = self._of_plugins
        ours = [each for each in detectors if each not in theirs]
        return Plan(
            causes,
            ours,
            cache(partial(screen.called_for, ours)),
            [each for each in context if each not in theirs],
            [theirs[each] for each in detectors if each in theirs],
            [theirs[each] for each in context if each in theirs],
        )


def _check(spec: CauseSpec, names: list[str]) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", spec.name) or spec.name in names:
        raise BadPluginError(f"the cause {spec.name!r} needs a free name, such as my_cause")
    if spec.before and spec.before not in names:
        raise BadPluginError(f"{spec.name} comes before {spec.before!r}, which is no cause")
    # `inspect` and the pages read these, far from where a mistake in them could be put down to it.
    for need in spec.needs:
        convert(to_builtins(need), Need)
    for chart in spec.charts:
        if not isinstance(chart, str):
            convert(to_builtins(chart.drawing), Drawing)
