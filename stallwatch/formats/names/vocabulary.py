"""Our own names for signals, as input may spell them."""

from stallwatch.formats.mapping.labels import plain
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Broker, Queue, Resource, signals_of

SIGNALS = [*signals_of(Queue), *signals_of(Broker), *signals_of(Resource)]
EVENTS = frozenset(
    {
        *(Queue.ARRIVED, Queue.STARTED, Queue.SUCCEEDED, Queue.FAILED, Queue.FINISHED),
        *(Queue.DIED, Queue.WORK_SECONDS, Queue.EMPTY_POLLS),
        *(Broker.ISR_SHRINKS, Broker.ISR_EXPANDS, Broker.FAILED_ISR_UPDATES, Broker.ELECTIONS),
        *(Broker.UNCLEAN_ELECTIONS, Broker.REQUESTS, Broker.TIMED_REQUESTS),
        *(Broker.BYTES_IN, Broker.BYTES_OUT, Broker.BYTES_REJECTED, Broker.PRODUCE_REQUESTS),
        *(Broker.FETCH_REQUESTS, Broker.FAILED_PRODUCES, Broker.FAILED_FETCHES),
        *(Resource.CPU_SECONDS, Resource.COMMANDS),
    }
)
_EVENT_ENDINGS = {"": Form.COUNT, "_total": Form.TOTAL, "_rate": Form.RATE}
_MEANINGS = {
    plain(signal + ending): (signal, form)
    for signal in SIGNALS
    for ending, form in (_EVENT_ENDINGS if signal in EVENTS else {"": Form.LEVEL}).items()
} | {"oldestageseconds": (Queue.OLDEST_AGE, Form.LEVEL)}


def meaning(name: str) -> tuple[str, Form] | None:
    """The signal and form that a vocabulary name stands for."""
    return _MEANINGS.get(plain(name))


def usual_system(signal: str) -> str:
    """Whose signal it is, where the input does not say."""
    if signal in signals_of(Broker):
        return System.KAFKA
    if signal in signals_of(Queue):
        return System.GROUP if signal.endswith("_offset") else "queue"
    if signal in (Resource.CPU_SECONDS, Resource.COMMANDS):
        return System.REDIS
    return System.WORKER if signal.startswith("memory") else System.DATABASE
