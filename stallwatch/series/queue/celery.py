"""A Celery queue and the RabbitMQ queue that carries it each count the same tasks."""

from stallwatch.schemas.records import VIA, Form, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.shape import Column, Shape
from stallwatch.series.slices import Slice

FROM_BROKER = (VIA, System.RABBITMQ.value)
ENDINGS = (Queue.SUCCEEDED, Queue.FAILED, Queue.FINISHED)


def has_broker(shape: Shape) -> bool:
    return any(FROM_BROKER in column.origin for own in shape.columns.values() for column in own)


def celery_counts(piece: Slice) -> bool:
    """Whether the workers' events are on. Unlike acknowledgements, they tell of failures."""
    return bool(piece.sum_of(piece.shape.plan(_celery_endings)))


def counted_once(piece: Slice, by_celery: bool) -> Slice:
    by_celery = by_celery and bool(piece.shape.plan(_celery_endings))
    return piece.part(piece.shape.plan(_by_celery if by_celery else _by_broker))


def _celery_endings(shape: Shape) -> list[int]:
    columns = [column for signal in ENDINGS for column in shape.columns.get(signal, ())]
    return [column.place for column in columns if FROM_BROKER not in column.origin]


def _by_celery(shape: Shape) -> Shape:
    return _counting(shape, work_by_broker=False)


def _by_broker(shape: Shape) -> Shape:
    has_acks = any(FROM_BROKER in each.origin for each in shape.columns.get(Queue.SUCCEEDED, ()))
    return _counting(shape, work_by_broker=has_acks)


def _counting(shape: Shape, work_by_broker: bool) -> Shape:
    """Levels are copies. The broker sees every arrival; Celery only those that are announced."""
    publishes = any(FROM_BROKER in each.origin for each in shape.columns.get(Queue.ARRIVED, ()))

    def is_kept(signal: str, column: Column) -> bool:
        by_broker = publishes if signal == Queue.ARRIVED else work_by_broker
        return column.form == Form.LEVEL or (FROM_BROKER in column.origin) == by_broker

    return shape.only(is_kept)
