"""Everything that stallwatch.toml can say."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from stallwatch.schemas.connections import Connections, Tls
from stallwatch.schemas.input import Input
from stallwatch.schemas.policy import Count, Policy, Rule, Seconds
from stallwatch.schemas.receivers import Filter, Receiver


class Time(Struct, frozen=True, forbid_unknown_fields=True):
    tick: Seconds = 1.0
    """How often decisions are made, from 0.1 to 300 s. Fixed for the life of a state directory."""
    grace: Seconds = 5.0
    """How long after its Kafka timestamp a record may land and keep its place. It delays each page
    as much."""
    blind_after: Seconds = 60.0
    """How long a source may be out of reach, holding up the rest, before `monitor_blind`."""


Address = Annotated[str, Meta(pattern=r"^[\w.-]+:\d+$")]
GLOBS = ("name", "system", "cluster")


class Override(Struct, frozen=True):
    """One [[subjects]] table: globs on a subject's three parts, and the Policy fields it sets."""

    name: str = "*"
    system: str = "*"
    cluster: str = "*"
    values: dict[str, Any] = {}
    match_labels: dict[str, str] = {}  # globs, on the labels that the subject's source gives it


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    sources: tuple[str, ...] = ()
    """Read when the command line names no source."""
    to: tuple[str, ...] = ()
    """Where `run` and `notify` publish when the command line names no destination."""
    state: str | None = None
    """The directory for baselines, open incidents and the place in each source. Unset, one under
    `~/.local/state/stallwatch`."""
    workers: Annotated[int, Meta(ge=1, le=16)] = 1
    """Processes on this machine, up to 16."""
    peers: Annotated[tuple[Address, ...], Meta(max_length=16)] = ()
    """Instead, `HOST:PORT` of each process in a cluster of machines, that of `run` first."""
    record_bytes: Count = 1 << 30
    """The size at which the folder of `run --record` drops its oldest part."""
    ping: str | None = None
    """A URL to fetch, or a file to touch, for as long as all is well."""
    ping_every: Seconds = 60.0
    """The time between pings."""
    listen: str | None = None
    """Where `run` serves its status page, health and metrics: `"PORT"`, `"HOST:PORT"` or `"off"`.
    Unset, 127.0.0.1:9479, or a free port if that is taken."""
    public_url: Annotated[str, Meta(pattern=r"^https?://[^\s@?#<>|/][^\s@?#<>|]*$")] | None = None
    """Where people reach that page. Each notification then links to its incident there."""
    read_needs_token: bool = False
    """Whether the page, the [API](api.md) and the metrics need the token, as every write does."""
    partner: str | None = None
    """The URL of the other copy of a [pair](pair.md)."""
    rejects: str | None = None
    """A topic to which `run` writes the place of each record that it cannot read, and why."""
    plugins: tuple[str, ...] = ()
    """Python files that hold a [plugin](extending.md)."""
    receivers: dict[str, Receiver] = {}
    """By the names that `to` may use."""
    filter: Filter = field(default_factory=Filter)
    """What receivers get, where their own tables do not say."""
    time: Time = field(default_factory=Time)
    input: Input = field(default_factory=Input)
    connect: Connections = field(default_factory=Connections)
    tls: Tls = field(default_factory=Tls)
    defaults: Policy = field(default_factory=Policy)
    subjects: tuple[Override, ...] = ()

    def rules(self) -> list[Rule]:
        tables = (each.values.get("rules", ()) for each in self.subjects)
        return [rule for rules in (self.defaults.rules, *tables) for rule in rules]
