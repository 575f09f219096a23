"""Takes samples to the subjects that they are really about, where their names mislead."""

from collections.abc import Container

from msgspec import Struct

from stallwatch.schemas.records import ALL_QUEUES, Row, Subject, System, whole_of
from stallwatch.series.queue.celery import FROM_BROKER
from stallwatch.series.rows import row_of, rows_of
from stallwatch.shards.splits import Split

Rows = dict[Subject, list[Row]]
INTERLOCKED = frozenset(
    {System.SIDEKIQ, System.CELERY, System.RABBITMQ, System.RQ, System.GROUP, System.JOBS}
)
"""A cluster's queues of these systems share threads, offsets or a registry, and so a shard."""


class Routes(Struct):
    splits: dict[Subject, Split] = {}
    tasks: dict[Subject, Subject] = {}  # by RabbitMQ queue, the Celery queue that it carries
    # Celery queues that wait for their RabbitMQ queue's incident to end, since it must keep its
    # id, and whether they hold their own reports back meanwhile.
    waiting: dict[Subject, bool] = {}

    def route(self, plain: Rows, now: float) -> list[Subject]:
        """Moves the samples. Returns the parts of any split that had to be undone."""
        for queue in [subject for subject in plain if subject in self.tasks]:
            celery = self.tasks[queue]
            plain.setdefault(celery, []).extend(_as_of(celery, each) for each in plain.pop(queue))
        undone = []
        while whole := next((subject for subject in self.splits if subject in plain), None):
            samples = [sample for row in plain[whole] for sample in row.samples()]
            if routed := self.splits[whole].route(samples, now):
                del plain[whole]
                plain |= {part: rows_of(part, own) for part, own in routed.items()}
            else:
                undone += self.subjects_for(whole)
                self._undo(whole)
        return undone

    def subjects_for(self, subject: Subject) -> list[Subject]:
        """All that a statement about the subject concerns."""
        subject = self.tasks.get(subject, subject)
        if split := self.splits.get(subject):
            return [each for part in split.parts for each in self.subjects_for(part)]
        return [subject]

    def forget(self, gone: Subject, known: Container[Subject]) -> None:
        """Drops the routes that lead nowhere any more."""
        whole = whole_of(gone)
        if whole != gone and any(part in known for part in self.subjects_for(whole)):
            return
        self._undo(whole)
        if whole.system == System.CELERY:
            self.waiting.pop(whole, None)
            self.tasks = {queue: celery for queue, celery in self.tasks.items() if celery != whole}

    def _undo(self, subject: Subject) -> None:
        if split := self.splits.pop(subject, None):
            for part in split.parts:
                self._undo(part)


def celery_queue_on(queue: Subject) -> Subject | None:
    """The Celery queue that a RabbitMQ queue may carry. Celery's name has no virtual host."""
    if queue.system != System.RABBITMQ or queue.name == ALL_QUEUES:
        return None
    return Subject(System.CELERY.value, queue.cluster, queue.name.rpartition("/")[2])


def _as_of(celery: Subject, row: Row) -> Row:
    names = ((*name[:4], (*name[4], FROM_BROKER)) for name in row.names)
    return row_of(row.ts, celery, list(zip(names, row.values, strict=True)))
