"""From what a person typed to the module that reads it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from importlib import import_module
from typing import Any, Protocol, cast

from stallwatch.formats.decoder import Decoder
from stallwatch.io.urls import Address, is_path, public_name
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.sources.backfill import Estimate, Trial
from stallwatch.sources.feed import Feed

MODULES = {
    "kafka": "kafka.source",
    "kafka+groups": "kafka.groups",
    "prometheus+http": "prometheus.source",
    "prometheus+https": "prometheus.source",
    "http": "prometheus.scrape",
    "https": "prometheus.scrape",
    "redis": "redis.source",
    "rediss": "redis.source",
    "redis+sentinel": "redis.source",
    "rediss+sentinel": "redis.source",
    "rabbitmq+http": "rabbitmq.source",
    "rabbitmq+https": "rabbitmq.source",
    "postgresql": "sql.source",
    "postgres": "sql.source",
    "mysql": "sql.source",
    "mariadb": "sql.source",
    "sqlite": "sql.source",
    "sqs": "aws.sqs",
}
NAMED_BY_URL = ("redis.source", "rabbitmq.source", "sql.source", "kafka.groups")

Estimator = Callable[[str, Settings, Decoder, Trial], Generator[Estimate, None, None]]


class SourceModule(Protocol):
    def history(
        self, url: str, settings: Settings, decoder: Decoder, since: float | None
    ) -> Iterator[Batch]: ...

    def follow(
        self, url: str, settings: Settings, decoder: Decoder, since: float | None, position: Any
    ) -> Feed: ...


def refuse_merging(sources: Iterable[str]) -> None:
    """Queues are known by cluster and name, so two servers' `default` would be judged as one."""
    unnamed: dict[str, str] = {}
    for source in dict.fromkeys(sources):
        kind = MODULES.get(source.partition("://")[0])
        if kind in NAMED_BY_URL and not Address(source).stated_cluster:
            if other := unnamed.get(kind):
                raise UserError(
                    f"the queues of {other} and {public_name(source)} would be mixed up: "
                    "tell them apart with ?cluster=NAME"
                )
            unnamed[kind] = public_name(source)


def module_for(source: str) -> SourceModule:
    scheme = source.partition("://")[0]
    name = "files.source" if is_path(source) else MODULES.get(scheme)
    if name is None:
        known = ", ".join(f"{each}://" for each in MODULES)
        raise UserError(f"{public_name(source)}: a source is a file, a folder, - or one of {known}")
    return cast(SourceModule, import_module(f"stallwatch.sources.{name}"))


def estimator_for(source: str) -> Estimator | None:
    """Only a source that has a past has one."""
    return getattr(module_for(source), "estimates", None)
