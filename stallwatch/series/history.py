"""What every kind of subject's history offers."""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.records import JobEvent, Sample
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.slices import Slice

SLOWEST_INTERVAL = 5 * MINUTE


class History(Struct, tag=True, gc=False):
    """A subject's recent past and baselines, in bounded memory.

    It is saved as it stands, so its fields are msgspec types. It moves in steps: the slices that
    it is given, or steps that it cuts from single records. After each the detectors run, and then
    `learn` is told what they found.
    """

    outlives_incident: ClassVar[bool] = False
    """Whether it is kept after silence has closed its incident."""

    def absorb(self, piece: Slice, policy: Policy, shared: SharedSignals) -> None:
        raise NotImplementedError

    def must_move(self, piece: Slice, since: float, was_noisy: bool, shared: SharedSignals) -> bool:
        """Whether live data could not have stood still since then, as all of the slice has.

        `was_noisy` is whether it had changed at every refresh before.
        """
        return False

    def caveats(self) -> list[str]:
        """Sentences on the data that was not believed."""
        return []

    def takes(self, record: Sample | JobEvent) -> bool:
        """Whether the record goes to `take`, and not into a slice."""
        return False

    def take(
        self, record: Sample | JobEvent, arrived: float, policy: Policy, shared: SharedSignals
    ) -> Iterable[float] | None:
        """The end of each step that the record closes, or None if it is too late to be of use."""
        raise NotImplementedError

    def note(self, sample: Sample) -> bool:
        """Keep what a source states of the subject. False if it belongs in a slice instead."""
        return False

    @property
    def has_own_steps(self) -> bool:
        """Whether its steps fall due as time passes, so that silence is data too."""
        return False

    def next_step(self, policy: Policy) -> float:
        """The arrival time at which the next of its own steps is due."""
        raise NotImplementedError

    def step(self, policy: Policy, shared: SharedSignals) -> float:
        """Take that step, and return its end."""
        raise NotImplementedError

    def resume(self, blind_for: float) -> None:
        """Its input is back within reach."""

    def amend(self, sample: Sample, interval: float) -> None:
        """Take in a sample for a time that is already absorbed. Most histories have no use."""

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        """Update the baselines, but not from a fault."""
        raise NotImplementedError

    def learn_nothing(self, findings: list[Finding], policy: Policy) -> None:
        """Takes the place of `learn` in a maintenance window. One with baselines overrides it."""
        self.learn(findings, policy)

    def vitals(self) -> Facts:
        """The current numbers that diagnosis may quote."""
        raise NotImplementedError

    def deadlines(self, policy: Policy) -> Facts:
        """The limits that those numbers are held to."""
        return {}

    def report_every(self, policy: Policy) -> float:
        """How often the correlator needs those numbers while all is well."""
        return SLOWEST_INTERVAL

    @property
    def read_since_step(self) -> float | None:
        """The time of a reading that is newer than its last step, for rules that cannot wait."""
        return None

    @property
    def never_sleeps(self) -> bool:
        """Whether any recent change in its numbers, however small, makes silence a fault."""
        return False

    @property
    def settling(self) -> float:
        """How long after its last symptom an incident may still be open, beyond the usual."""
        return 0

    @property
    def longest_gap(self) -> float:
        """A silence that may be only the wait for its next step."""
        return 0

    def well(self, policy: Policy) -> bool:
        """Whether the latest data shows health. Missing data does not."""
        raise NotImplementedError

    def troubled_since(self, policy: Policy) -> float | None:
        """The onset of a symptom that may be too young to be a finding."""
        raise NotImplementedError

    def should_report(self) -> bool:
        """Whether silence from here on would be a fault, not sleep or retirement."""
        raise NotImplementedError
