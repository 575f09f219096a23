"""What the first stage tells the second about a subject."""

from msgspec import Struct, field

from stallwatch.schemas.packed import Packed
from stallwatch.schemas.records import Action, Subject

Facts = dict[str, bool | float | str | list[str]]


class Finding(Struct):
    """One symptom that has lasted long enough to be believed."""

    detector: str
    text: str  # a whole sentence
    since: float  # the onset, in event time
    value: float | None = None
    expected: float | None = None
    details: Facts = {}  # for diagnosis; not published as they are


class Report(Struct):
    """A subject's state at one moment of event time."""

    subject: Subject
    at: float
    findings: list[Finding] = []
    kept_vitals: Facts | Packed = field(default_factory=dict, name="vitals")
    well: bool = False  # fresh data shows health, which is more than having no findings
    troubled_since: float | None = None  # a symptom has begun, though it may yet prove harmless
    labels: dict[str, str] = {}
    restate: bool = False  # an open incident should be sent again with these numbers
    gone: bool = False  # silent for so long that it is forgotten
    action: Action | None = None  # it only passes this on

    @property
    def vitals(self) -> Facts:
        """Current numbers and baselines; what is unknown is left out."""
        kept = self.kept_vitals
        return kept.unpacked() if isinstance(kept, Packed) else kept

    def finding(self, detector: str) -> Finding | None:
        return next((found for found in self.findings if found.detector == detector), None)
