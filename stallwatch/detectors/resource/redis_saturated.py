"""Redis has no time or memory to spare."""

from stallwatch.detectors.cause import Case, CauseSpec, Family, Need
from stallwatch.detectors.near_miss import NearMiss, too_brief
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, percent, rate, size
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Resource
from stallwatch.series.resource import ResourceHistory

SLOW_COMMAND = 1e-4
"""Seconds of CPU. Pushing or popping a small job takes a tenth of this or less."""


class MemoryFull(Symptom):
    """Memory that used to have room now stays at its limit."""

    detector = "memory_full"


def detect_memory_full(history: ResourceHistory, policy: Policy) -> MemoryFull | NearMiss | None:
    memory = history.memory
    since = memory.full.lasted(policy.pause / 2)
    if since is None or memory.lives_full:
        rule = "It is always full, as a cache is." if memory.lives_full else "A peak may pass."
        return too_brief("Time at the memory limit", memory.full, policy.pause / 2, rule)
    if memory.used is None or memory.limit is None:
        return None
    text = (
        f"Memory has been at its limit for {duration(history.now - since)}:"
        f" {size(memory.used)} of {size(memory.limit)}."
    )
    return MemoryFull(text=text, since=since, value=memory.used, expected=memory.limit)


class MainThread(Symptom, kw_only=True):
    """The one thread on which Redis runs every command has no time to spare."""

    detector = "main_thread"
    cpu_share: float
    commands_per_second: float | None = None


def detect_main_thread(history: ResourceHistory, policy: Policy) -> MainThread | NearMiss | None:
    since = history.pegged.lasted(policy.pause)
    if since is None or history.cpu is None:
        return too_brief("Time saturated", history.pegged, policy.pause, "A burst may pass.")
    text = f"It has used {percent(history.cpu)} of a core for {duration(history.now - since)}"
    commands = None
    if history.commands:
        text += f", running commands at {rate(history.commands)}"
        commands = round(history.commands, 0)
    return MainThread(
        text=f"{text}.",
        since=since,
        value=history.cpu,
        cpu_share=round(history.cpu, 2),
        commands_per_second=commands,
    )


def diagnose(case: Case) -> Verdict | None:
    if case.system != System.REDIS:
        return None
    if full := case.symptom(MemoryFull):
        return _redis_full(case, full)
    found = case.symptom(MainThread)
    return _redis_busy(case, found) if found else None


def _redis_full(case: Case, found: MemoryFull) -> Verdict:
    return Verdict(
        severity="warning",
        since=found.since,
        summary=(
            f"Redis {case.name} has reached maxmemory, so it refuses writes or evicts"
            f" keys. {found.text}"
        ),
        do=[
            "Raise maxmemory if the host has room.",
            "Find what grew with redis-cli --bigkeys: a backlog, the retry or dead set, a cache.",
        ],
        avoid=["Turning eviction on where jobs are kept: it drops them without a trace."],
        facts=case.report.vitals | found.finding().details,
    )


def _redis_busy(case: Case, found: MainThread) -> Verdict:
    do = [
        "Push jobs in bulk, and pass ids in place of large arguments.",
        "Read SLOWLOG GET and INFO commandstats for costly commands, such as KEYS or a long scan.",
    ]
    commands = found.commands_per_second
    if commands is not None and commands * SLOW_COMMAND < 1:
        do.reverse()
    return Verdict(
        severity="warning",
        since=found.since,
        summary=f"Redis {case.name} has filled its one main thread. {found.text}",
        do=[*do, "Move caches, or some of the queues, to a Redis of their own."],
        avoid=[
            "Adding workers: they only send more commands.",
            "Adding cores: commands run on one.",
        ],
        facts=case.report.vitals | found.finding().details,
    )


CAUSE = CauseSpec(
    name="redis_saturated",
    family=Family.RESOURCE,
    detectors=(detect_memory_full, detect_main_thread),
    diagnose=diagnose,
    needs=(Need((Resource.CPU_SECONDS,), "Redis's CPU seconds", only=(System.REDIS,)),),
    charts=("cpu",),
    runbook="""
Severity: warning. Pages when: the main thread uses 90% of a core for 150 s. Needs: Redis's CPU
seconds.

Severity: warning. Pages when: memory that had room stays at 97% of `maxmemory` for 75 s. Needs:
used and maximum memory.

Redis runs every command on one thread, so it can be full on a host that looks idle. Where only the
whole process's CPU is reported, that stands in, unless it is over 1.2 cores: I/O threads then hide
the main one.

1. With many commands a second, push jobs in bulk and pass ids in place of large arguments.
2. With few, look for costly ones in `SLOWLOG GET` and `INFO commandstats`.
3. At `maxmemory`, raise it if the host has room, and find what grew with `redis-cli --bigkeys`.
4. Move caches, or some queues, to a Redis of their own.

Do not add workers or cores, or turn eviction on where jobs are kept.

The eviction policy is not among the signals. A Redis that is at `maxmemory` when first seen, or
stays there for a day, is taken for a cache, and its memory never pages. A new cache pages once, when
it first fills.
""",  # noqa: E501
)
