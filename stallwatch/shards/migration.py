"""State of version 1, as the plain data of the present version.

A struct is a dictionary of its fields here, or a list if it is `array_like`. A field that is left
out takes its default, and one that no longer exists is ignored.
"""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Raw, Struct, convert, msgpack

from stallwatch.baselines.counts import Counts, Moments
from stallwatch.baselines.cusum import Excursion
from stallwatch.baselines.episodes import GREATEST_KEPT, Episodes
from stallwatch.baselines.season import Season
from stallwatch.schemas.records import ALL_QUEUES, Subject, System
from stallwatch.series.queue.arrivals import DEEP, Arrivals
from stallwatch.series.queue.backlogs import Backlogs
from stallwatch.series.queue.pauses import Pause, Pauses

Plain = dict[str, Any]
SIDE_EFFECTS = ("dead_letters", "duplicate_runs", "producers_stopped")


class _Shard(Struct):
    """Typed only as far as the keys that are subjects, which plain dictionaries cannot be."""

    watches: dict[Subject, Plain]
    commons: dict[tuple[str, str], Plain]
    clock: float


class _Manager(Struct):
    reports: dict[str, dict[str, Plain]]
    troubled: dict[Subject, Plain]
    dead_letter_queues: dict[Subject, Subject]
    lives: dict[Subject, Plain]


class _Correlator(Struct):
    boards: dict[str, _Manager]
    publishing: bool


def shard(saved: Raw) -> Plain:
    old = msgpack.decode(saved, type=_Shard)
    subjects = {subject: _subject_state(subject, state) for subject, state in old.watches.items()}
    shared = {cluster: _shared_signals(each) for cluster, each in old.commons.items()}
    return {"subjects": subjects, "shared": shared, "clock": old.clock}


def regrouped(shards: Iterable[bytes | None], shard_for: Callable[[Subject], int]) -> list[bytes]:
    """Version 1 spread a cluster's RabbitMQ queues over the shards. They now share Celery's.

    Returns nothing for the shards of a later version.
    """
    old = []
    for saved in shards:
        version, state = msgpack.decode(saved, type=tuple[int, Raw]) if saved else (0, Raw())
        if version != 1:
            return []
        old.append(msgpack.decode(state, type=_Shard))
    for source in old:
        for subject in [each for each in source.watches if each.system == System.RABBITMQ]:
            source.commons.pop((subject.system, subject.cluster), None)
            old[shard_for(subject)].watches[subject] = source.watches.pop(subject)
    return [msgpack.encode((1, each)) for each in old]


def _shared_signals(old: Plain) -> Plain:
    offsets: Plain = {}
    for signal, known in (*old["offsets_before"].items(), *old["offsets"].items()):
        copies = {name: {"": [value, old["offsets_at"]]} for name, value in known.items()}
        offsets.setdefault(signal, {}).update(copies)
    return old | {"offsets": offsets}


def _subject_state(subject: Subject, state: Plain) -> Plain:
    history = state["history"]
    if history["type"] == "QueueHistory":
        observed = {
            "type": "ObservedQueue",
            "is_total": subject.name == ALL_QUEUES,
            "lacks_members": subject.system == System.GROUP,
            "watermark": state["pacer"],
            "deaths": [history["removed_dead"]],
            "retries": history["retries"],
        }
        history = queue_history(history) | observed
    for track in state["aligner"]["tracks"]:
        _, names = track[0]
        for name in names:
            name.append([])  # the series' origin
    return state | {"history": history, "blind_since": state["frozen"]}


def queue_history(old: Plain) -> Plain:
    """The means carry over, and so do the backlogs and rounds that had been found to be habits."""
    overall, kinds, throughput, running, workers, deaths, *rest = old["norms"]
    stall, rounds, _, calm_frames, flowed = old["stalls"]
    now = old["recent"][-1][1] if old["recent"] else 0
    waits = [(waited, now) for waited, _ in rounds]
    in_rounds = (
        len(rounds) > 1 and sum(w for w, _ in rounds[1:]) >= sum(b for _, b in rounds[1:]) / 2
    )
    pauses = Pauses(convert(stall, Pause | None), calm_frames=calm_frames, flowed=flowed)
    if in_rounds:
        pauses.starts = pauses.interruptions = _episodes(waits)
        pauses.flow_between = 0
    # Each is its onset, end and peak depth, the speed at first, and what finished in what time.
    drained = [backlog for backlog in old["batches"][1] if backlog[4]]
    peaks = [(peak * took / done, since) for since, _, peak, _, done, took, _ in drained]
    seconds, rate = deaths
    slot, rates, *_ = old["season"]
    stowed = [frame for _, _, frames in old["stowed"] for frame in msgpack.decode(frames)]
    return old | {
        "recent": stowed + old["recent"],
        "baseline": [overall, kinds, throughput, running, workers, *rest],
        "pauses": pauses,
        "backlogs": Backlogs(peaks=_episodes(peaks)),
        "batches": [],
        "arrivals": _arrivals(old, Season(slot, rates), overall[0][1], now),
        "dead_letters": Counts(Moments(seconds / old["interval"], seconds, seconds * rate)),
    }


def _episodes(sizes: list[tuple[float, float]]) -> Episodes:
    return Episodes(tuple(sorted(sizes, reverse=True)[:GREATEST_KEPT]), count=len(sizes))


def _arrivals(old: Plain, season: Season, level: float, now: float) -> Arrivals:
    """A stop of arrivals that had been found stays found."""
    if not (due := old["lull_expected"]):
        return Arrivals(season, level)
    since = old["last_arrival"]
    missed = due * (now - since)
    lull = Excursion(since, now, DEEP * missed, DEEP * missed, exposure=missed)
    return Arrivals(season, level, due, has_precedent=True, lull=lull, last_stop=now)


def correlator(saved: Raw) -> Plain:
    old = msgpack.decode(saved, type=_Correlator)
    managers = {cluster: incident_manager(each) for cluster, each in old.boards.items()}
    return {"managers": managers, "publishing": old.publishing}


def incident_manager(old: _Manager) -> Plain:
    for incident in old.lives.values():
        verdict = incident["verdict"]
        verdict["holds_up_work"] = verdict["cause"] not in SIDE_EFFECTS
    return {
        "reports": old.reports,
        "troubled": old.troubled,
        "dead_letter_queues": old.dead_letter_queues,
        "incidents": old.lives,
    }
