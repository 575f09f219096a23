"""Settings for how input is read."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from stallwatch.schemas.records import Form

JobField = Literal[
    "id",
    "queue",
    "kind",
    "worker",
    "attempt",
    "error",
    "status",
    "queued_at",
    "run_at",
    "started_at",
    "finished_at",
    "failed_at",
    "cancelled_at",
    "updated_at",
]
JobState = Literal["held", "queued", "started", "failed", "succeeded", "dead", "cancelled"]


class MetricRow(Struct, frozen=True, forbid_unknown_fields=True):
    """What one metric name means. In a template, `{a|b}` is label a or, failing that, label b."""

    name: str
    """The collector's name. Letter case and punctuation do not matter."""
    system: str
    """What it is about. A system that stallwatch does not know is taken for a queue."""
    signal: str
    """A name from the vocabulary, such as `waiting` or `succeeded_total`."""
    form: Form | None = None
    """For events: `total` (a counter), `count` (in each period), `rate` (a second) or `scraped` (a
    period's count, repeated by each scrape). Unset, what an ending `_total` or `_rate` of the
    signal implies, or `_total` of the name; else `count`. For a level, `summed` if it is
    CloudWatch's Sum of a reading a minute."""
    subject: str = "{queue|queue_name}"
    """A template for the subject's name. Empty means all queues together."""
    labels: dict[str, str] = {}
    """Templates for the labels that split the signal into parts: `kind`, `error`, `topic`,
    `partition`, `request`, `quantile`, `process`, `disk`."""
    instance: str | None = None
    """A template for who reported it. Unset, the process or broker; empty for a counter that every
    process repeats."""
    when: dict[str, str] = {}
    """Regular expressions that labels must match whole. Named groups become labels."""
    scale: Annotated[float, Meta(ge=0)] = 1.0
    """Multiplies each value. Times are seconds, except in signals that end in `_ms`."""
    skip_zero: bool = False
    """Drop a value of 0, for a counter that is printed even where nothing counts."""
    rank: int = 0
    """Of the rows that turn out to feed one signal of one instance, the lowest rank is kept."""


class Input(Struct, frozen=True, forbid_unknown_fields=True):
    error_text: bool = False
    """Keep and publish the text of a job's error, and not only its class."""
    metric: str | None = None
    """What a file holds that does not say: a vocabulary name, or a collector's."""
    subject: str | None = None
    """The queue, group or other subject of input that names none."""
    system: str | None = None
    """The system of a vocabulary name in input that names none."""
    cluster: str | None = None
    """The cluster of input that names none."""
    cluster_labels: tuple[str, ...] = ()
    """Labels whose values, joined by "/", are the cluster. Unset, `cluster` or a synonym."""
    keep_labels: tuple[str, ...] = ("team", "owner", "namespace", "service", "app")
    """The labels of a source's series that reach its incidents, and that `match_labels` sees."""
    timezone: str | None = None
    """The zone of times that state none, such as "Europe/Berlin". Unset, UTC."""
    date_order: Literal["dmy", "mdy"] | None = None
    """`dmy` or `mdy`: how to read 01/02/2026, where no other row settles it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a CSV file, where no row settles it."""
    job_columns: dict[JobField, str] = {}
    """A job table's column for each field whose name is not a usual one."""
    job_states: dict[str, JobState] = {}
    """What each word in a job table's status column means, if it is not a usual one."""
    metrics: tuple[MetricRow, ...] = ()
    """Further metric names. They outrank the built-in ones."""
    watch: tuple[str, ...] = ()
    """Globs for names that no row explains, whose series are compared with their own past."""
