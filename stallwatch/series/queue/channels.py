"""A RabbitMQ consumer that is stuck at its prefetch, while the queue's others work on."""

from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice


def acks_by_channel(shape: Shape) -> dict[str, int]:
    """The place of each channel's acknowledgements. The label `by` marks what needs none."""
    return {
        f"{column.instance} {column.labels['channel']}": column.place
        for column in shape.columns.get(Queue.SUCCEEDED, ())
        if "channel" in column.labels and "by" not in column.labels
    }


def silent_channels(piece: Slice, before: dict[str, float]) -> dict[str, float]:
    """Seconds for which each has acknowledged nothing. While messages are ready, a consumer with
    room would be sent one, so it has none.
    """
    if not (piece.greatest(Queue.WAITING) and piece.greatest(Queue.RUNNING)):
        return {}
    places = piece.shape.plan(acks_by_channel)
    silent = (name for name, place in places.items() if not piece.values[place])
    return {name: before.get(name, 0) + piece.seconds for name in silent}
