"""What people have done that outlasts one incident: mutes, deploy markers and taught habits."""

from math import inf

from msgspec import Struct

from stallwatch.detectors.verdict import Verdict
from stallwatch.incidents.acknowledgement import MUCH_WORSE
from stallwatch.incidents.habits import Peaks, add_peak, is_like, key_of, peak_of
from stallwatch.incidents.mute import covering
from stallwatch.incidents.state import AFTERMATH, IncidentState
from stallwatch.schemas.findings import Report
from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.records import MUTES, Action, Peak, System, names_of

JUST_AFTER = 15 * MINUTE  # a rolling deploy takes minutes to reach every worker
TAUGHT_BY = "normal_by"


class TaughtHabit(Struct):
    by: str
    peaks: Peaks
    longest: float = 0  # for which the episode may go on, if it was still open


class StandingActions(Struct):
    """Each is kept under its id and apart from what is learned, so undoing it leaves no trace."""

    mutes: dict[str, Action] = {}
    planned: dict[str, Action] = {}  # mutes that have yet to begin
    markers: dict[str, Action] = {}
    habits: dict[str, TaughtHabit] = {}

    def take(self, action: Action) -> None:
        if action.kind in MUTES:
            (self.planned if action.start > action.ts else self.mutes)[action.id] = action
        elif action.kind == "marker":
            self.markers = {k: v for k, v in self.markers.items() if v.ts > action.ts - DAY}
            self.markers[action.id] = action
        elif action.kind == "normal":
            peaks = {key_of(peak): peak for peak in action.peaks}
            longest = MUCH_WORSE * max((peak.seconds for peak in action.peaks), default=0)
            self.habits.setdefault(action.id, TaughtHabit(action.by, peaks, longest))
        elif action.kind == "undo":
            for kept in (self.mutes, self.planned, self.markers, self.habits):
                kept.pop(action.undoes, None)

    def next_change(self) -> float:
        """When a mute next begins or ends."""
        starts = (each.start for each in self.planned.values())
        return min((*starts, *(each.end for each in self.mutes.values())), default=inf)

    def advance(self, now: float) -> None:
        mutes = self.mutes | {k: v for k, v in self.planned.items() if v.start <= now}
        self.planned = {k: v for k, v in self.planned.items() if v.start > now}
        self.mutes = {k: v for k, v in mutes.items() if v.end > now}

    def excuse(self, report: Report, verdict: Verdict, incident: IncidentState | None) -> None:
        """Lowers the verdict to `info`, if a person has said that its like is normal."""
        if not self.habits or verdict.severity == "info":
            return
        key = key_of(seen := peak_of(report, verdict, incident.onsets if incident else {}))
        for habit in self.habits.values():
            if key in habit.peaks and is_like(seen, habit.peaks[key]):
                verdict.severity, verdict.facts = "info", verdict.facts | {TAUGHT_BY: habit.by}
                verdict.summary += f" {habit.by} said that this much is normal here."
                return

    def follow(self, incident: IncidentState, peak: Peak, is_aftermath: bool) -> None:
        """An episode that was taught while open is taught to its end, unless it gets worse."""
        ack = incident.acknowledgement
        habit = self.habits.get(ack.action) if ack else None
        if habit is None:
            return
        known = habit.peaks.get(key_of(peak))
        if peak.seconds > habit.longest + AFTERMATH * is_aftermath:
            incident.acknowledgement = None  # or an outage of days could become a habit
        elif {*peak.symptoms} <= {*known.symptoms} if known else is_aftermath:
            add_peak(habit.peaks, peak)

    def annotate(self, incident: IncidentState) -> None:
        if self.mutes or incident.mute:
            mutes = sorted(self.mutes.values(), key=lambda each: -each.end)
            incident.mute = covering(mutes, incident.subject, incident.affected, incident.labels)
        if self.markers and incident.subject.system != System.MONITOR:
            incident.deploy = self._deploy_before(incident) or incident.deploy

    def _deploy_before(self, incident: IncidentState) -> Action | None:
        """An onset is known only roughly, but a deploy that follows the page is its cure."""
        latest = incident.since + (0 if incident.first_cause else incident.blur)
        names = names_of(incident.subject, incident.labels)
        near = [
            marker
            for marker in self.markers.values()
            if incident.since - JUST_AFTER <= marker.start <= latest
            and any(map(marker.covers, names))
        ]
        near += [incident.deploy] if incident.deploy else []
        return max(near, key=lambda marker: marker.start, default=None)
