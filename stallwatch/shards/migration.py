"""State of version 1, as the plain data of the present version.

A struct is a dictionary of its fields here, or a list if it is `array_like`. A field that is left
out takes its default, and one that no longer exists is ignored.
"""

from typing import Any

from msgspec import Raw, Struct, msgpack

from stallwatch.schemas.records import ALL_QUEUES, Subject

Plain = dict[str, Any]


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
    return {"subjects": subjects, "shared": old.commons, "clock": old.clock}


def _subject_state(subject: Subject, state: Plain) -> Plain:
    history = state["history"]
    if history["type"] == "QueueHistory":
        observed = {
            "type": "ObservedQueue",
            "is_total": subject.name == ALL_QUEUES,
            "watermark": state["pacer"],
            "deaths": [history["removed_dead"]],
            "retries": history["retries"],
        }
        history = queue_history(history) | observed
    return state | {"history": history, "blind_since": state["frozen"]}


def queue_history(old: Plain) -> Plain:
    """The fields of `QueueHistory`, from those of version 1. A `RunningMean` is [weight, mean]."""
    return old


def correlator(saved: Raw) -> Plain:
    old = msgpack.decode(saved, type=_Correlator)
    managers = {cluster: incident_manager(each) for cluster, each in old.boards.items()}
    return {"managers": managers, "publishing": old.publishing}


def incident_manager(old: _Manager) -> Plain:
    return {
        "reports": old.reports,
        "troubled": old.troubled,
        "dead_letter_queues": old.dead_letter_queues,
        "lives": old.lives,
    }
