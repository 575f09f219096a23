"""Ties the rules in the settings to the metrics that they name."""

from msgspec.structs import replace

from stallwatch.formats.mapping.catalogue import catalogue
from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.names.vocabulary import SIGNALS, meaning
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import Rule
from stallwatch.schemas.settings import Settings


def with_rules_resolved(settings: Settings) -> Settings:
    """A signal gets its one spelling, and a metric that no table knows gets watched."""
    if not settings.rules():
        return settings
    rows = catalogue(settings.input.metrics)

    def resolved(rule: Rule) -> Rule:
        if known := meaning(rule.metric):
            return replace(rule, metric=known[0])
        if found := rows.get(plain(rule.metric.partition("{")[0])):
            signals = " or ".join(dict.fromkeys(repr(row.signal) for row in found))
            raise UserError(f"rules: {rule.metric!r} is read as the signal {signals}: name that")
        return rule

    subjects = tuple(
        replace(each, values=each.values | {"rules": tuple(map(resolved, each.values["rules"]))})
        if "rules" in each.values
        else each
        for each in settings.subjects
    )
    defaults = replace(settings.defaults, rules=tuple(map(resolved, settings.defaults.rules)))
    settings = replace(settings, defaults=defaults, subjects=subjects)
    unknown = (rule.metric for rule in settings.rules() if rule.metric not in SIGNALS)
    watch = tuple(dict.fromkeys([*settings.input.watch, *unknown]))
    return replace(settings, input=replace(settings.input, watch=watch))
