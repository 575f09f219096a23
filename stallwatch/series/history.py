"""What every kind of subject's history offers."""

from msgspec import Struct

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Sample
from stallwatch.series.slices import Slice


class History(Struct, tag=True, gc=False):
    """A subject's recent past and norms, in bounded memory.

    It is saved as it stands, so its fields are msgspec types or `Norm`. After each slice is
    absorbed the detectors run, and then `learn` is told what they found.
    """

    def absorb(self, piece: Slice, policy: Policy) -> None:
        raise NotImplementedError

    def amend(self, sample: Sample, interval: float) -> None:
        """Take in a sample for a time that is already absorbed. Most histories have no use."""

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        """Update the norms, but not from a fault."""
        raise NotImplementedError

    def vitals(self) -> Facts:
        """The current numbers that diagnosis may quote."""
        raise NotImplementedError

    def well(self, policy: Policy) -> bool:
        """Whether the latest data shows health. Missing data does not."""
        raise NotImplementedError

    def troubled_since(self, policy: Policy) -> float | None:
        """The onset of a symptom that may be too young to be a finding."""
        raise NotImplementedError

    def should_report(self) -> bool:
        """Whether silence from here on would be a fault, not sleep or retirement."""
        raise NotImplementedError
