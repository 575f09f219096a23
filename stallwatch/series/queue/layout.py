"""Where in a slice each of a frame's numbers is found."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from msgspec import Struct

from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.celery import has_broker
from stallwatch.series.queue.channels import acks_by_channel
from stallwatch.series.queue.copies import copied
from stallwatch.series.queue.frames import MOST_KINDS, NO_KINDS, Frame, KindTally
from stallwatch.series.shape import Column, Shape
from stallwatch.series.slices import Slice

# A frame's fields have the names of these signals, but for its age, and are in this order.
EVENTS = ("arrived", "started", "finished", "succeeded", "failed", "died", "empty_polls")
LEVELS = ("waiting", "running", Queue.OLDEST_AGE, "workers", "retrying", "dead")
BY_KIND = (Queue.ARRIVED, Queue.FINISHED, Queue.SUCCEEDED, Queue.FAILED, Queue.WORK_SECONDS)
STATED = (Queue.RETENTION, Queue.PROCESSES, Queue.QUIET_PROCESSES, Queue.LONGEST_RUN, Queue.KEPT)
FROM_PRODUCERS = frozenset({Queue.ARRIVED, Queue.RETENTION})


class Layout(Struct, gc=False):
    signals: frozenset[str]
    stated: list[str]  # the levels that frames do not carry
    from_producers_alone: bool
    needs_sifting: bool  # it has channels, copies or a broker's counts beside Celery's
    by_partition: bool
    is_timed: bool
    single: Callable[[list[Any]], tuple[Any, ...]]  # picks the fields from what `frame` lists
    summed: list[tuple[str, list[list[int]]]]  # each field's parts, and each part's copies
    by_kind: list[tuple[str, str, str | None, int]] | None  # signal, kind, error and place

    def frame(self, piece: Slice, all_running: float | None) -> Frame:
        values = piece.values
        frame = Frame(*self.single([*values, None, piece.start, piece.end, all_running, NO_KINDS]))
        for name, parts in self.summed:
            total = 0.0
            for copies in parts:
                total += (
                    values[copies[0]] if len(copies) == 1 else max(map(values.__getitem__, copies))
                )
            setattr(frame, name, total)
        if frame.waiting == 1 and frame.age == 0:
            frame.waiting = 0  # SQS can count one message in an empty queue
        if self.by_kind is not None:
            frame.kinds = self._kinds(piece, frame)
        return frame

    def _kinds(self, piece: Slice, frame: Frame) -> dict[str, KindTally]:
        ends = (Queue.FINISHED,) if frame.finished is not None else (Queue.SUCCEEDED, Queue.FAILED)
        by_difference = frame.failed is None and None not in (frame.finished, frame.succeeded)
        kinds: dict[str, KindTally] = {}
        for signal, kind, error, place in self.by_kind or ():
            if not (amount := piece.values[place]):
                continue
            if (tally := kinds.get(kind)) is None:
                tally = kinds.setdefault(kind if len(kinds) < MOST_KINDS else "", KindTally())
            if signal in ends:
                tally.finished += amount
                tally.timed += amount if self.is_timed else 0
            if signal == Queue.ARRIVED:
                tally.arrived += amount
            elif signal == Queue.WORK_SECONDS:
                tally.work_seconds += amount
            elif by_difference:
                tally.failed += amount if signal == Queue.FINISHED else -amount
            elif signal == Queue.FAILED:
                tally.failed += amount
                tally.error = tally.error if error is None else error
        for tally in kinds.values():
            if tally.failed:
                tally.failed = max(0, round(tally.failed, 6))
        service = None if self.is_timed else piece.greatest(Queue.SERVICE_TIME)
        if service is not None and (attempts := frame.finished or frame.succeeded):
            tally = kinds.setdefault("", KindTally())
            tally.timed, tally.work_seconds = attempts, attempts * service
        return kinds


def layout_of(shape: Shape) -> Layout:
    columns, is_timed = shape.columns, Queue.WORK_SECONDS in shape.columns
    parts = {
        signal: _parts(signal, columns[signal])
        for signal in (*EVENTS, *LEVELS)
        if signal in columns
    }
    by_kind = [
        (signal, column.labels.get("kind", ""), column.labels.get("error"), column.place)
        for signal in BY_KIND
        for column in columns.get(signal, ())
        if is_timed or column.labels.get("kind")
    ]
    places = [parts[signal][0][0] if signal in parts else -5 for signal in (*EVENTS, *LEVELS)]
    lags = columns.get(Queue.WAITING)
    return Layout(
        signals=frozenset(columns),
        stated=[signal for signal in STATED if signal in columns],
        from_producers_alone=FROM_PRODUCERS.issuperset(columns),
        needs_sifting=bool(acks_by_channel(shape) or has_broker(shape) or copied(shape)),
        by_partition=Queue.COMMITTED_OFFSET in columns or bool(lags and "topic" in lags[-1].labels),
        is_timed=is_timed,
        single=itemgetter(-4, -3, *places, -2, -1),
        summed=[
            ("age" if signal == Queue.OLDEST_AGE else signal, own)
            for signal, own in parts.items()
            if len(columns[signal]) > 1
        ],
        by_kind=by_kind if by_kind or Queue.SERVICE_TIME in columns else None,
    )


def _parts(signal: str, columns: Sequence[Column]) -> list[list[int]]:
    """Events all add up. Of a level, copies from several instances count once."""
    if signal in EVENTS:
        return [[column.place] for column in columns]
    parts: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for column in columns:
        part = () if signal == Queue.OLDEST_AGE else tuple(column.labels.items())
        parts.setdefault(part, []).append(column.place)
    if len(parts) > 1:
        parts.pop((), None)  # a total beside its own parts
    return list(parts.values())
