"""Replays a recording to explain the subjects of one name."""

from collections import defaultdict

from msgspec.structs import replace

from stallwatch.replay.replay import replay
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.packed import Packed
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.subject_state import SubjectState
from stallwatch.web.episodes import Episodes
from stallwatch.web.explanation import Explanation, explanation, named
from stallwatch.web.moments import Moment
from stallwatch.web.summary import Summaries, summarise


class _Follower:
    kind, is_wanted = "explain", None

    def __init__(self, name: str, until: float) -> None:
        self._name, self._until = name, until
        self.judged: set[Subject] = set()
        self.summaries: Summaries = {}
        self.moments: dict[Subject, Moment] = {}
        self.episodes = defaultdict[Subject, Episodes](Episodes)

    def tap(self, state: SubjectState, policy: Policy) -> None:
        self.judged.add(subject := state.subject)
        if subject.name == self._name:
            summary, latest = summarise(self.summaries, state, policy)
            summary.latest = Packed.of(latest)
            self.episodes[subject].add(summary.at, summary.judgement)
            if summary.at <= self._until:
                self.moments[subject] = Moment.of(summary)

    def merge(self, notes: bytes) -> None:
        """It has one process, so none come."""


def explain_replay(
    name: str, at: float, settings: Settings, since: float | None, own_policies: bool
) -> list[Explanation]:
    seen = _Follower(name, at)
    messages, _ = replay(replace(settings, workers=1), None, since, own_policies, seen)
    told = [message for message in messages if message.at.timestamp() <= at]
    found = [
        explanation(seen.summaries[each], seen.moments[each], seen.episodes[each], told)
        for each in named(seen.judged, name)
        if each in seen.moments
    ]
    if not found:
        raise UserError(f"--at: the data of {name!r} begins later")
    return found
