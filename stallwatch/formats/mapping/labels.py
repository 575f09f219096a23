"""A point's labels, under whichever spelling, and which of them are its identity."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from stallwatch.formats.limits import MAX_LABELS, BadRecordError, text

CLUSTER = (
    "{cluster|kafka_cluster|cluster_name|strimzi_io_cluster|k8s_cluster_name|k8s_cluster"
    "|kubernetes_cluster|cluster_id|kafka_id|env|environment|deployment_environment_name"
    "|deployment_environment}"
)
PROCESS = "{instance|service_instance_id|pod|k8s_pod_name|kubernetes_pod_name|url|hostname|host}"
# A pod's name outlives its address, and a broker must be known again after a restart.
BROKER = (
    "{broker_id|broker|kubernetes_pod_name|pod|k8s_pod_name|instance|jolokia_agent_url|url"
    "|hostname|host|service_instance_id}"
)
# These change, or differ between copies, while the thing that is measured stays the same.
COPIES = "{prometheus|prometheus_replica|receive_replica|otel_scope_name|otel_scope_version}"
VOLATILE = COPIES + "{member_host|consumer_id|client_id|replica}"
# These say where a series was collected.
TARGET = (
    "{job|service|service_name|endpoint|namespace|kubernetes_namespace|container|node"
    "|account_id|account|region|system}"
)
NAMESPACE_LABELS = ("namespace", "kubernetes_namespace", "k8s_namespace_name")
SPELLINGS = {
    "namespace": "{" + "|".join(NAMESPACE_LABELS) + "}",
    "service": "{service|service_name}",
    "app": "{app|app_kubernetes_io_name}",
}
SUBJECT = "{entity|subject|queue|queue_name|consumergroup|group}"

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_PUNCTUATION = re.compile(r"[\W_]+")
_DIMENSION = re.compile(r"^(dimension|d)_")
_URL = re.compile(r"([a-zA-Z][\w+.-]{0,30}://)(?:\S*@)?([^\s?#]*)\S*")
_PASSWORD = re.compile(r"\b(password|passwd|pwd)=\S+", re.IGNORECASE)
_EXPORTED = "exported_"


@lru_cache(maxsize=8192)
def plain(name: str) -> str:
    """Without letter case and punctuation, most spellings of a name meet."""
    return _PUNCTUATION.sub("", name).lower()


@lru_cache(maxsize=1024)
def mentioned(template: str) -> frozenset[str]:
    """The labels that a template may read."""
    choices = _PLACEHOLDER.findall(template)
    return frozenset(plain(name) for choice in choices for name in choice.split("|"))


@lru_cache(maxsize=1024)
def _parsed(template: str) -> tuple[str, list[tuple[list[str], str]]]:
    """The text that it starts with, and each placeholder's choices with the text after them."""
    first, *parts = _PLACEHOLDER.split(template)
    choices = ([plain(name) for name in part.split("|")] for part in parts[::2])
    return first, list(zip(choices, parts[1::2], strict=True))


def without_secrets(value: str) -> str:
    if "=" not in value and "://" not in value:
        return value
    return _PASSWORD.sub(r"\1=", _URL.sub(r"\1\2", value))


@lru_cache(maxsize=256)
def _spellings(names: tuple[str, ...]) -> list[tuple[str, str | None, str]]:
    """Each name, its plain form unless it is internal, and its own. Of two alike, the last wins."""
    spellings = []
    # Prometheus renames an exporter's own label when the target has one of the same name.
    for name in sorted(names, key=lambda name: (name.startswith(_EXPORTED), name)):
        is_internal = text(name, "a label's name").startswith("__")
        own = name if name == "exported_cluster" else name.removeprefix(_EXPORTED)
        spellings.append((name, None if is_internal else plain(_DIMENSION.sub("", own)), own))
    return spellings


class Labels:
    def __init__(self, given: Mapping[str, object]) -> None:
        if len(given) > MAX_LABELS:
            raise BadRecordError(f"over the limit of {MAX_LABELS} labels")
        self._pairs: dict[str, tuple[str, str]] = {}
        for name, key, own in _spellings(tuple(given)):
            if (value := without_secrets(text(given[name], "a label"))) and key is not None:
                self._pairs[key] = (own, value)

    def get(self, name: str) -> str:
        return self._pairs.get(plain(name), ("", ""))[1]

    def fill(self, template: str) -> str:
        """The template's text, or nothing if one of its labels is absent."""
        filled, placeholders = _parsed(template)
        for choices, after in placeholders:
            for choice in choices:
                if choice in self._pairs:
                    filled += self._pairs[choice][1] + after
                    break
            else:
                return ""
        return filled

    def has_any(self, plain_names: frozenset[str]) -> bool:
        return not plain_names.isdisjoint(self._pairs)

    def meet(self, patterns: Mapping[str, str]) -> bool:
        """Whether each label matches its pattern. If so, the named groups become labels."""
        if not patterns:
            return True
        found = [re.fullmatch(rule, self.get(name), re.I) for name, rule in patterns.items()]
        if not all(found):
            return False
        for match in filter(None, found):
            self._pairs |= {plain(k): (k, v) for k, v in match.groupdict().items() if v}
        return True

    def besides(self, templates: Iterable[str]) -> dict[str, str]:
        """The labels that none of the templates mentions."""
        used = frozenset[str]().union(*map(mentioned, templates))
        return dict(pair for key, pair in self._pairs.items() if key not in used)
