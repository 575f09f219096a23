"""Settings that can differ from subject to subject."""

from datetime import time
from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from stallwatch.schemas.incident import Severity

LENGTH_OF_TIME = 'Seconds, or text such as "90s", "5m", "2h".'
Seconds = Annotated[float, Meta(gt=0, description=LENGTH_OF_TIME)]
Count = Annotated[int, Meta(gt=0)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
WEEK = 7 * DAY
DEFAULT_OBJECTIVE = 300.0
DEFAULT_PAUSE = 150.0  # longer than a deploy or a rebalance, and half the default objective


class Mute(Struct, frozen=True, forbid_unknown_fields=True):
    """A recurring window in which nothing pages. It may cross midnight; `days` are its starts."""

    start: time
    """A time of day, such as `"22:00"`."""
    end: time
    """A time of day, which may be after midnight."""
    days: tuple[Weekday, ...] = ()
    """The days on which it starts, `mon` to `sun`. Unset, all."""
    timezone: str = "UTC"
    """An IANA name."""


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """A plain threshold on one metric."""

    metric: str
    """A [signal](metrics.md), or a glob for metrics that no table knows."""
    above: float | None = None
    """The most that is allowed. For events and counters, a second."""
    below: float | None = None
    """The least that is allowed."""
    lasting: Annotated[float, Meta(ge=0, description=LENGTH_OF_TIME)] | None = field(
        default=None, name="for"
    )
    """How long it must be beyond the limit. Unset, the `pause`."""
    severity: Severity = "warning"
    """`info`, `warning` or `critical`."""

    def __post_init__(self) -> None:
        if self.above is None and self.below is None:
            raise ValueError("give it `above`, `below` or both")
        if self.above is not None and self.below is not None and self.below > self.above:
            raise ValueError("`below` is more than `above`, so every value would break it")

    def duration(self, policy: "Policy") -> float:
        return policy.pause if self.lasting is None else self.lasting

    def crossed_by(self, value: float) -> float | None:
        """The limit that the value is beyond, if any."""
        if self.above is not None and value > self.above:
            return self.above
        return self.below if self.below is not None and value < self.below else None


class Policy(Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """How one subject is judged."""

    objective: Seconds | None = None
    """The longest acceptable wait. Unset, it comes from the queue's name, or is learned and at
    least 300 s."""
    critical_after: Seconds | None = None
    """The wait that is critical. Unset, three times the objective."""
    stated_pause: Seconds | None = field(default=None, name="pause")
    """How long a symptom must last. Unset, it is 150 s until a queue's own pauses are learned."""
    false_pages: Annotated[float, Meta(gt=0, le=100)] = 0.1
    """The budget of false pages for one queue in one week, from which its thresholds follow."""
    restart: Seconds = 240.0
    """How long a Kafka broker may be away before it is down, not restarting."""
    resolve_after: Seconds = 300.0
    """How long a subject must be well before its incident resolves."""
    failure_share: Annotated[float, Meta(gt=0, lt=1)] | None = None
    """The share of attempts, above 0 and below 1, whose failing is a fault. Unset, the usual share
    plus 0.08, or half as much again if that is more. A kind that always fails pages regardless."""
    severity: Severity | None = None
    """`info`, `warning` or `critical`, in place of the severity of whatever would page."""
    ignore: bool = False
    """Open no incidents."""
    mute: tuple[Mute, ...] = ()
    """Recurring windows in which nothing pages."""
    rules: tuple[Rule, ...] = ()
    """Plain [thresholds](#rules), which hold whatever is usual."""
    labels: dict[str, str] = {}
    """Copied to each incident, for routing."""
    runbook: str | None = None
    """A link, copied to each incident."""
    max_workers: Count | None = None
    """A deliberate limit, which advice respects."""
    threads: Count | None = None
    """Threads in each Ruby process, for advice on capacity."""
    io_share: Annotated[float, Meta(ge=0, le=1)] | None = None
    """The share of a Ruby job's time spent waiting on I/O, from 0 to 1."""
    retention: Seconds | None = None
    """When waiting work is dropped, for a queue whose source does not say."""
    dead_letter_queue: str | None = None
    """This queue's dead-letter queue. Unset, it is found by name."""
    memory_limit: Count | None = None
    """Bytes, for a worker whose metrics state no limit."""

    @cached_property
    def pause(self) -> float:
        return self.stated_pause or DEFAULT_PAUSE

    def updated(self, values: dict[str, Any]) -> "Policy":
        """`values` are by their names in the settings."""
        names = dict(zip(self.__struct_encode_fields__, self.__struct_fields__, strict=True))
        return replace(self, **{names[name]: value for name, value in values.items()})
