"""Work that stays unfinished while later work is done."""

from msgspec import Struct, field

from stallwatch.baselines.episodes import Episodes, Prior
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.frames import Frame

SLACK = 10  # jobs, since depth is approximate


class Head(Struct, array_like=True, gc=False):
    """The oldest work, for as long as it is the same."""

    queued_at: float
    pending: float  # when it was first seen: all that could be as old
    finished: float = 0  # since
    pending_at_its_turn: float = 0

    def follow(self, frame: Frame) -> None:
        if self.finished <= self.pending:
            self.pending_at_its_turn = _pending(frame)
        self.finished += frame.succeeded or 0

    @property
    def is_overtaken(self) -> bool:
        """Work that fails once goes to the back, and waits again behind all that is there then."""
        return self.finished > self.pending + max(self.pending, self.pending_at_its_turn) + SLACK


class LongRuns(Struct, array_like=True, gc=False):
    head: Head | None = None
    longest: float = 0  # seconds, of a running job or an overtaken head
    ended: Episodes = field(default_factory=Episodes)

    def step(self, frame: Frame, longest_run: float, interval: float, policy: Policy) -> None:
        age, head = frame.age or 0, self.head
        if age < interval or frame.waiting is None:
            head = None
        elif head and abs(frame.end - age - head.queued_at) <= interval / 2:
            head.follow(frame)
        else:
            head = Head(frame.end - age, _pending(frame))
        longest = max(longest_run, age if head and head.is_overtaken else 0)
        if longest < self.longest >= policy.pause / 2:
            self.ended.add(frame.start - self.longest, self.longest, _prior(policy))
        self.head, self.longest = head, longest

    def limit(self, service: float, policy: Policy) -> float:
        """Next to no job takes five times the mean."""
        return max(self.ended.limit(_prior(policy)), 5 * service)


def _pending(frame: Frame) -> float:
    return (frame.waiting or 0) + (frame.running or 0)


def _prior(policy: Policy) -> Prior:
    return Prior(policy.pause, 1.5, policy.false_pages)
