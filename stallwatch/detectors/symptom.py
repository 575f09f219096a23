"""What a detector returns. Between the stages, and in saved state, it is a `Finding`."""

from typing import ClassVar, Self

from msgspec import Struct, convert
from msgspec.structs import asdict

from stallwatch.schemas.findings import Finding, Report


class Symptom(Struct, kw_only=True):
    """Something wrong that has lasted long enough to be believed.

    A subclass names its `detector` and adds the fields that diagnosis needs. Each is a bool, a
    float, a str, a list of str, or None. Saved reports hold them, so a new one needs a default.
    """

    detector: ClassVar[str]
    text: str  # a whole sentence
    since: float  # the onset, in event time
    value: float | None = None
    expected: float | None = None
    culprit: str | None = None  # the one job, kind, partition or broker to blame

    def finding(self) -> Finding:
        fields = asdict(self)
        common = [fields.pop(name) for name in ("text", "since", "value", "expected")]
        details = {name: value for name, value in fields.items() if value is not None}
        return Finding(self.detector, *common, details=details)  # type: ignore[misc]

    @classmethod
    def of(cls, report: Report | None) -> Self | None:
        """This symptom, if the report has it."""
        found = report.finding(cls.detector) if report else None
        return convert(asdict(found) | found.details, cls) if found else None
