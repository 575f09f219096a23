"""A worker is running out of memory."""

from stallwatch.detectors.cause import Case, CauseSpec, Family, Need
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, size
from stallwatch.schemas.policy import HOUR, MINUTE, Policy
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Resource
from stallwatch.series.resource import ResourceHistory

NOTICE = ((0.8, HOUR), (0.6, 15 * MINUTE))
"""From this share of the limit, this much time left is too little. The lower it stands, the
likelier it is to level off."""
WARM_UP = 15 * MINUTE
"""A new process loads code and fills its caches, often at an even pace, and from its start."""
NO_EXCUSE = 0.9
USED = Measure("Share of memory in use", "share")


class MemoryGrowth(Symptom, kw_only=True):
    """Memory is heading for its limit."""

    detector = "memory_growth"
    full_in_seconds: float


def detect_memory_growth(
    history: ResourceHistory, policy: Policy
) -> MemoryGrowth | NearMiss | None:
    memory = history.memory
    if memory.used is None or memory.limit is None:
        return None
    share = memory.used / memory.limit
    notice = next((seconds for least, seconds in NOTICE if share >= least), None)
    if notice is None:
        return None
    if (climb := memory.growth.climb()) is None:
        return USED.held(share, 1, "It is not growing.")
    age = history.now - memory.started_at
    warming_up = climb.easing or age < min(WARM_UP, 2 * (history.now - climb.since))
    left = climb.seconds_to_fill(memory.limit - memory.used)
    if left is None or left > notice:
        return USED.held(share, 1, "At this pace the limit is still far off.")
    if warming_up and share < NO_EXCUSE:
        return USED.held(share, NO_EXCUSE, "It grows as a process does while it warms up.")
    text = (
        f"Memory stands at {size(memory.used)} of {size(memory.limit)}, and has grown by"
        f" {size(climb.pace * MINUTE)} a minute for {duration(history.now - climb.since)}."
    )
    return MemoryGrowth(
        text=text,
        since=climb.since,
        value=memory.used,
        expected=memory.limit,
        full_in_seconds=round(left, 0),
    )


class MemoryKills(Symptom):
    """Memory rose to its limit and started again from far below, as after a kill."""

    detector = "memory_kills"


def detect_memory_kills(history: ResourceHistory, policy: Policy) -> MemoryKills | None:
    kills, limit = history.memory.kills, history.memory.limit
    if not kills or limit is None or history.now - kills[-1] > 4 * policy.pause:
        return None
    text = f"Memory rose to its limit of {size(limit)} and started again from far below"
    if len(kills) > 1:
        text += f", {len(kills)} times in {duration(history.now - kills[0])}"
    return MemoryKills(text=f"{text}.", since=kills[0], value=len(kills), expected=0)


def diagnose(case: Case) -> Verdict | None:
    found = case.symptom(MemoryKills) or case.symptom(MemoryGrowth)
    if found is None or case.system != System.WORKER:
        return None
    left = found.full_in_seconds if isinstance(found, MemoryGrowth) else None
    if left is not None:
        headline, urgent = f"will run out of memory in about {duration(left)}", left < 10 * MINUTE
    else:
        headline, urgent = "has probably been killed for lack of memory", (found.value or 0) > 1
    first = (
        "Confirm the kill (OOMKilled, exit code 137), and check that the jobs it held ran again."
        if left is None
        else "Restart it gracefully before then, so that no job is cut off."
    )
    return Verdict(
        severity="critical" if urgent else "warning",
        since=found.since,
        summary=f"Worker {case.name} {headline}. {found.text}",
        do=[
            first,
            "Find the jobs that ran while it grew, and make them load their rows in batches.",
            "If no job stands out, compare two heap dumps to find the leak.",
        ],
        avoid=["Only raising the limit: steady growth reaches any limit, just later."],
        facts=case.report.vitals | found.finding().details,
    )


CAUSE = CauseSpec(
    name="memory_cliff",
    family=Family.RESOURCE,
    detectors=(detect_memory_growth, detect_memory_kills),
    diagnose=diagnose,
    needs=(
        Need((Resource.MEMORY_BYTES,), "container_memory_working_set_bytes", only=(System.WORKER,)),
        Need(
            (Resource.MEMORY_LIMIT_BYTES,), "its limit, or set memory_limit", only=(System.WORKER,)
        ),
    ),
    charts=("memory",),
    runbook="""
Severity: warning; critical under 10 min, or from the second kill. Pages when: memory grows steadily
and will reach its limit soon, or has just reached it and restarted. Needs: a worker's memory, and
its limit or the setting `memory_limit`.

The limit is less than an hour away (from 80% used) or less than 15 minutes (from 60%), and
`facts.full_in_seconds` is the time left. Growth is read from the troughs of up to 240 points, at
least 30 s apart, and needs eight of them.

1. Restart the worker gracefully before the limit does it. After a kill, check that the jobs it held
   ran again.
2. Find the jobs that ran while it grew, and make them load their rows in batches.
3. If no job stands out, compare two heap dumps.

Do not only raise the limit: steady growth reaches any limit.

| Looks like it | What stallwatch does |
|---|---|
| High and flat, or one step up | Needs a rise in every quarter of the window, larger than the noise |
| The saw-tooth of garbage collection | Follows the troughs, and ignores a rise to a height that memory has come back from. A first tooth that takes over 15 minutes and passes 80% looks like a leak |
| Warm-up | Projects slowing growth to where it levels off. Such growth, and growth from a process's start for 15 minutes, page only from 90% |
| A deploy | Counts a fall as a kill only after a rise to the limit |
| A loop of kills and restarts | Keeps one incident open until memory has stopped growing. A pod that returns under a new name is a new subject |
""",  # noqa: E501
)
