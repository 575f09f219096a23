"""The policy of each subject: the defaults, its name, then every override that matches."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from stallwatch.schemas.plumbing import is_plumbing
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Subject, System, names_of, whole_of
from stallwatch.schemas.settings import Override, Settings
from stallwatch.series.queue.names import dead_letter_source, promised_wait


def policy_for(subject: Subject, settings: Settings, labels: Mapping[str, str] = {}) -> Policy:
    policy = settings.defaults
    if promise := promised_wait(subject.name):
        policy = replace(policy, objective=promise, critical_after=None)
    if subject.system in (System.RABBITMQ, System.CELERY) and is_plumbing(subject.name):
        policy = replace(policy, ignore=True)
    for override in settings.subjects:
        if matches(subject, override, labels):
            added = policy.labels | override.values.get("labels", {})
            own = override.values.get("rules", ())
            kept = (rule for rule in policy.rules if all(rule.metric != o.metric for o in own))
            policy = policy.updated(override.values | {"labels": added, "rules": (*kept, *own)})
    return policy


def matches(subject: Subject, override: Override, labels: Mapping[str, str] | None = None) -> bool:
    """Without `labels`, whether it could match."""
    wanted = override.match_labels.items()
    if labels is not None and not all(k in labels and fnmatchcase(labels[k], v) for k, v in wanted):
        return False
    names = names_of(subject, labels or {})
    return any(_is_near(each, override) and fnmatchcase(each.name, override.name) for each in names)


def source_of(subject: Subject, settings: Settings) -> str | None:
    """If the subject is a dead-letter queue, the name of the queue that feeds it."""
    subject = whole_of(subject)
    for override in settings.subjects:
        if override.values.get("dead_letter_queue") == subject.name and _is_near(subject, override):
            return override.name
    return dead_letter_source(subject.name)


def _is_near(subject: Subject, override: Override) -> bool:
    return fnmatchcase(subject.system, override.system) and fnmatchcase(
        subject.cluster, override.cluster
    )
