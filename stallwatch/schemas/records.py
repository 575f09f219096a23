"""What every format is decoded into. Times are epoch seconds."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from operator import attrgetter
from sys import intern
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from stallwatch.schemas.vocabulary import Queue

if TYPE_CHECKING:  # NumPy is slow to import
    from stallwatch.schemas.columns import Columns

DEFAULT_CLUSTER = "default"
DEFAULT_QUEUE = "default"
ALL_QUEUES = "(all queues)"
"""The subject name for what a system reports once for all its queues, such as busy threads."""


class System(StrEnum):
    """The systems that we know. A sample may name any other, which is then taken for a queue."""

    SQS = "sqs"
    SIDEKIQ = "sidekiq"
    JOBS = "jobs"
    RABBITMQ = "rabbitmq"
    CELERY = "celery"
    RQ = "rq"
    BULLMQ = "bullmq"
    GROUP = "consumer_group"
    KAFKA = "kafka"
    WORKER = "worker"
    DATABASE = "database"
    REDIS = "redis"
    RABBITMQ_NODE = "rabbitmq_node"
    MONITOR = "stallwatch"
    METRIC = "metric"  # one series that no table row explains, but that the user wants watched
    OTHER = "other"  # the rest of those; nothing watches them


RESOURCES = (System.WORKER, System.DATABASE, System.REDIS, System.RABBITMQ_NODE)
NOT_QUEUES = (*RESOURCES, System.KAFKA, System.MONITOR, System.METRIC)


class Subject(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    """What an incident is about: a queue, a consumer group, a Kafka cluster, a worker."""

    system: str
    cluster: str
    name: str


MOST_SUBJECTS = 250_000
_interned: dict[Subject, Subject] = {}


def interned(subject: Subject) -> Subject:
    """One object for all its records takes less memory, and is found without comparing names."""
    if (known := _interned.get(subject)) is None:
        if len(_interned) >= MOST_SUBJECTS:
            _interned.clear()
        known = Subject(intern(subject.system), intern(subject.cluster), subject.name)
        _interned[known] = known
    return known


_PART = " (from "
BROKER_QUEUE = "rabbitmq_queue"
"""The label of a Celery queue that is one subject with this queue of RabbitMQ."""


def part_of(whole: Subject, reporter: str) -> Subject:
    """One of several that report under one name. Queues take a cluster of their own."""
    mark = f"{_PART}{reporter})"
    if whole.system == System.KAFKA:  # which stays with its consumer groups
        return Subject(whole.system, whole.cluster, whole.name + mark)
    return Subject(whole.system, whole.cluster + mark, whole.name)


def whole_of(subject: Subject) -> Subject:
    """The subject as the input names it."""
    if subject.system == System.KAFKA:
        return Subject(subject.system, subject.cluster, subject.name.partition(_PART)[0])
    return Subject(subject.system, subject.cluster.partition(_PART)[0], subject.name)


def names_of(subject: Subject, labels: Mapping[str, str]) -> set[Subject]:
    """All by which a policy or a mute may mean the subject."""
    names = {subject, whole := whole_of(subject)}
    if subject.system == System.CELERY and (queue := labels.get(BROKER_QUEUE)):
        names.add(Subject(System.RABBITMQ.value, whole.cluster, queue))
    return names


def matches(globs: Subject, subject: Subject) -> bool:
    return (
        (subject.name == globs.name or fnmatchcase(subject.name, globs.name))
        and fnmatchcase(subject.system, globs.system)
        and fnmatchcase(subject.cluster, globs.cluster)
    )


VIA = "via"
"""In a series' origin, the system that reported it, where that matters."""
FROM_MSK = (VIA, "msk")
SCOPES = (VIA, "namespace", "team", "service", "app", "job")
"""The labels of an origin that may tell two subjects of one name apart, the widest first."""


class Form(StrEnum):
    """How a series' values relate to time."""

    LEVEL = "level"  # a gauge
    TOTAL = "total"  # a cumulative counter, which may reset
    COUNT = "count"  # events in the one period that ends or starts at the sample
    RATE = "rate"  # events a second
    SCRAPED = "scraped"  # a CloudWatch period's count, repeated by each scrape of an exporter
    SUMMED = "summed"  # CloudWatch's Sum of a gauge: one reading for each minute of the period


class Series(Struct, frozen=True, order=True, cache_hash=True, gc=False, array_like=True):
    """One stream of numbers about a subject, named in the vocabulary of `schemas.vocabulary`.

    Levels that differ only in `instance` are copies of one fact, and the greatest counts. Levels
    that differ in `labels` are parts of a whole. Events always add up, so a counter that every
    process repeats must have no instance. Series that differ only in `origin` are one, read twice.
    """

    subject: Subject
    signal: str
    form: Form
    instance: str = ""  # the process or broker that reported it
    labels: tuple[tuple[str, str], ...] = ()  # sorted
    origin: tuple[tuple[str, str], ...] = ()  # sorted: whose it is, and which scrape job read it


Pairs = tuple[tuple[str, str], ...]
Name = tuple[str, Form, str, Pairs, Pairs]  # a series, less its subject
name_of: Callable[[Series], Name] = attrgetter(*Series.__struct_fields__[1:])


class Sample(Struct, tag="sample", array_like=True, gc=False):
    ts: float
    series: Series
    value: float  # finite, and negative only in a series that is not in the vocabulary

    @property
    def subject(self) -> Subject:
        return self.series.subject


class Row(Struct, gc=False):
    """A subject's samples of one time, sorted by name and then by value.

    It holds none of the vocabulary's STATEMENTS, and is never changed.
    """

    ts: float
    subject: Subject
    names: tuple[Name, ...]  # its header, which like rows share
    packed: bytes  # the values, as float64

    @property
    def values(self) -> list[float]:
        return array("d", self.packed).tolist()

    def samples(self) -> list[Sample]:
        pairs = zip(self.names, self.values, strict=True)
        return [Sample(self.ts, Series(self.subject, *name), value) for name, value in pairs]


def dead_letter_pairing(ts: float, source: Subject, dead_letter_queue: str) -> Sample:
    subject = Subject(source.system, source.cluster, dead_letter_queue)
    labels = (("queue", source.name),)
    return Sample(ts, Series(subject, Queue.DEAD_LETTER_OF, Form.LEVEL, "", labels), 1.0)


JobStep = Literal["queued", "started", "succeeded", "failed", "dead", "cancelled"]


class JobEvent(Struct, tag="job", array_like=True, gc=False):
    ts: float
    subject: Subject
    job: str
    event: JobStep
    kind: str = ""
    worker: str = ""
    attempt: int = 0  # 0 when not stated
    error: str = ""  # the class alone, unless the settings ask for the text
    run_at: float | None = None


class Registry(Struct, tag="registry", array_like=True, gc=False):
    """The kinds that workers can run. Without a queue, the subject's name is ALL_QUEUES."""

    ts: float
    subject: Subject
    kinds: tuple[str, ...]


class Freeze(Struct, tag="freeze", array_like=True, gc=False):
    """The subject's input has ended or is out of reach, so its silence means nothing.

    The subject's next record lifts this, and so does a Freeze with `frozen` false.
    """

    ts: float
    subject: Subject
    frozen: bool = True


class Peak(Struct, frozen=True):
    """How far one cause went on one subject, in one episode."""

    subject: Subject
    cause: str
    seconds: float
    size: float  # in the cause's own unit
    culprits: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()


ActionKind = Literal["ack", "mute", "maintenance", "marker", "normal", "missed", "undo"]
MUTES: tuple[ActionKind, ...] = ("mute", "maintenance")
ACTIONS = Subject(System.MONITOR.value, DEFAULT_CLUSTER, "actions")


class Action(Struct, tag="action", array_like=True, frozen=True):
    """What a person or a pipeline did. Every shard gets it, and passes it to the correlator."""

    ts: float
    id: str
    kind: ActionKind
    target: Subject  # globs, in a mute or a marker
    by: str = ""
    note: str = ""
    start: float = 0
    end: float = 0  # of an incident, the time of its last message
    incident: str = ""
    resolved: bool = False  # that incident, by then
    cause: str = ""
    service: str = ""  # what was deployed
    version: str = ""
    peaks: tuple[Peak, ...] = ()  # what is normal
    undoes: str = ""

    @property
    def subject(self) -> Subject:
        return ACTIONS

    def covers(self, subject: Subject) -> bool:
        return matches(self.target, subject)


Record = Sample | JobEvent | Registry | Freeze | Action
Element = Record | Row
"""What the dataflow is given. Samples are the same to it one by one as in rows."""


def records_in(elements: Iterable[Element]) -> int:
    return sum([len(each.names) if type(each) is Row else 1 for each in elements])


def records_of(elements: Iterable[Element]) -> list[Record]:
    return [r for each in elements for r in (each.samples() if isinstance(each, Row) else [each])]


class Batch(Struct):
    """Records that were read together."""

    records: Sequence[Element]
    arrived: float | None = None  # without it, each record arrives at its own time
    columns: Sequence["Columns"] = ()  # more samples; with `arrived`, each has its own, up to that

    @property
    def size(self) -> int:
        return records_in(self.records) + sum(map(len, self.columns))
