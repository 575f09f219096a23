"""Takes a replay's mistakes subject by subject, and checks each fix on history held back."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Subject, System
from stallwatch.schemas.settings import Override, Settings
from stallwatch.shards.policies import policy_for
from stallwatch.tuning.cures import one_offs, with_pending
from stallwatch.tuning.knobs import Changes, Knob, Mistake, knobs_for, overrides
from stallwatch.tuning.pages import episodes
from stallwatch.tuning.score import MARGIN, Label, Score, score
from stallwatch.tuning.search import Aim, Errors, Values, errors, search
from stallwatch.tuning.trials import Trial, Trials

# Catching a fault may bring false pages, and fixing either may split an incident.
ORDER: tuple[Mistake, ...] = ("missed fault", "false page", "repeated page")


class Instance(NamedTuple):
    """One mistake. Fixing a storm's page takes all its subjects, or the next would page."""

    start: float
    end: float
    subjects: frozenset[Subject]
    cause: str | None


class Check(NamedTuple):
    """How a fix does on the history that was held back from its search."""

    since: float
    found: int
    fixed: int


class Fix(Struct):
    subjects: list[Subject]
    mistake: Mistake
    values: Values
    found: int
    fixed: int
    check: Check | None  # None if the search had to use the whole history
    lags: list[float]  # how much later each fault of these subjects now pages


class Proposal(Struct):
    tables: tuple[Override, ...]
    fixes: list[Fix]
    before: Score
    after: Score
    one_offs: list[Subject]  # that have mistakes, and get no rule


class Tuner:
    def __init__(
        self,
        trials: Trials,
        settings: Settings,
        labels: Sequence[Label],
        subjects: Collection[Subject],
        on_trial: Callable[[], None],
    ) -> None:
        self._trials, self._settings, self._labels = trials, settings, labels
        self._subjects = {subject for subject in subjects if subject.system != System.MONITOR}
        self._on_trial = on_trial
        self._changes: Changes = {}
        self._messages = trials.messages  # under the changes so far
        self._before = score(labels, trials.messages)

    def propose(self, first: float, last: float) -> Proposal:
        before = self._before
        suspects = {s for kind in ORDER for each in self._instances(kind) for s in each.subjects}
        passing = sorted(suspects & one_offs(self._trials.lives))
        suspects.difference_update(passing)
        self._trials.prepare(suspects, self._subjects)
        fixes = [fix for kind in ORDER for fix in self._fixes(kind, suspects, first, last)]
        if fixes:
            clusters = {subject.cluster for subject in self._changes}
            after = self._score(self._trials.replay(clusters, self._with(self._changes)))
            if errors(after).beats(errors(before)):
                tables = overrides(self._changes, self._subjects)
                return Proposal(tables, fixes, before, after, passing)
        return Proposal((), [], before, before, passing)

    def _score(self, messages: list[Incident], trial: Trial | None = None) -> Score:
        last_report = partial(self._trials.last_report, trial=trial)
        return with_pending(score(self._labels, messages), self._before, last_report)

    def _fixes(
        self, mistake: Mistake, suspects: set[Subject], first: float, last: float
    ) -> Iterator[Fix]:
        """Each fix changes what is left, as when a storm's next subject starts to page."""
        tried: set[tuple[frozenset[Subject], str | None]] = set()
        while left := [
            each
            for each in self._instances(mistake)
            if each.subjects <= suspects and (each.subjects, each.cause) not in tried
        ]:
            case = _next_case(left)
            tried |= {(each.subjects, each.cause) for each in case}
            if fix := self._fix(case, mistake, _cut(case, first, last)):
                yield fix

    def _with(self, changes: Changes) -> Settings:
        tables = overrides(changes, self._subjects)
        return replace(self._settings, subjects=self._settings.subjects + tables)

    def _instances(self, mistake: Mistake) -> Iterator[Instance]:
        now, followers = self._score(self._messages), defaultdict(set)
        if mistake == "false page":
            for episode in episodes(self._messages):
                followers[episode.leader or episode.id].update(episode.subjects)
            for page in now.false_pages:
                if storm := frozenset(followers[page.id] & self._subjects):
                    yield Instance(page.at, page.at, storm, page.cause)
            return
        for fault in now.faults:
            label = fault.label
            count = len(fault.pages[1:]) if mistake == "repeated page" else not fault.pages
            for subject in filter(label.names, sorted(self._subjects)) if count else ():
                yield from [
                    Instance(label.start, label.end, frozenset({subject}), label.cause)
                ] * count

    def _fix(self, case: list[Instance], mistake: Mistake, cut: float) -> Fix | None:
        group = sorted({subject for each in case for subject in each.subjects})
        elsewhere = [m for m in self._messages if m.subject.cluster != group[0].cluster]
        knobs = knobs_for(mistake, case[0].cause)
        knobs = [knob for knob in knobs if any(map(knob.bears_on, group))]
        policy = policy_for(group[0], self._with(self._changes))
        before = self._score(self._messages)
        tried = {frozenset[tuple[str, float]](): before}

        def attempt(values: Values) -> Trial:
            self._on_trial()
            changes = self._changed(group, knobs, values, mistake)
            return self._trials.attempt(group, self._with(changes))

        def judge(values: Values, since: float = -inf, until: float = inf) -> Errors:
            if (key := frozenset(values.items())) not in tried:
                trial = attempt(values)
                tried[key] = self._score(elsewhere + trial.messages, trial)
            return errors(tried[key], Aim(mistake, group, case[0].cause), since, until)

        values = search(partial(judge, until=cut), knobs, policy, mistake)
        old, new = judge({}, since=cut), judge(values, since=cut)
        check = Check(cut, old.aimed, old.fixed_by(new)) if cut < inf else None
        harmful = new.cost > old.cost or not new.missed <= old.missed
        if harmful or old.fixed_by(new) < old.aimed:
            whole = search(judge, knobs, policy, mistake)
            if harmful or judge(whole).beats(judge(values)):
                values, check = whole, None
        if not values:
            return None
        trial = attempt(values)
        self._trials.adopt(trial)
        self._messages = elsewhere + trial.messages
        self._changes = self._changed(group, knobs, values, mistake)
        found, after = judge({}).aimed, tried[frozenset(values.items())]
        lags = _lags(before, after, group)
        return Fix(group, mistake, values, found, judge({}).fixed_by(judge(values)), check, lags)

    def _changed(
        self, group: list[Subject], knobs: list[Knob], values: Values, mistake: Mistake
    ) -> Changes:
        """A member of a storm whose own setting already goes further keeps it."""
        changes, settings = dict(self._changes), self._with(self._changes)
        for subject in group:
            policy = policy_for(subject, settings)
            for knob in knobs:
                if knob.bears_on(subject) and values.get(knob.name) in knob.ladder(policy, mistake):
                    changes[subject] = {**changes.get(subject, {}), knob.name: values[knob.name]}
        return changes


def _lags(before: Score, after: Score, subjects: list[Subject]) -> list[float]:
    return [
        new.delay - old.delay
        for old, new in zip(before.faults, after.faults, strict=True)
        if old.delay is not None and new.delay is not None and any(map(old.label.names, subjects))
    ]


def _next_case(instances: list[Instance]) -> list[Instance]:
    """Mistakes of one cause: a lone subject's, or else those of storms that share subjects.

    They are kept apart so that one wide storm cannot spread a subject's fix to all the others.
    """
    seed = min(instances, key=lambda each: (len(each.subjects) > 1, each.start))
    alike = (each for each in instances if each.cause == seed.cause)
    if len(seed.subjects) == 1:
        return [each for each in alike if each.subjects == seed.subjects]
    return [each for each in alike if each.subjects & seed.subjects]


def _cut(case: list[Instance], first: float, last: float) -> float:
    """From when history is held back: the last third of the mistakes, or else of the time."""
    starts = sorted({each.start for each in case})
    if len(starts) == 1:
        cut = max(first + (last - first) * 2 / 3, max(each.end for each in case) + MARGIN)
        return cut if cut < last else inf
    held = starts[-max(1, len(starts) // 3)]
    return (min(held, max(each.end for each in case if each.start < held)) + held) / 2
