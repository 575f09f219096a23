"""What a recording teaches of each queue."""

from stallwatch.flows.steps import Detect, KeyBySubject
from stallwatch.intake.spool import Playback, Spool
from stallwatch.replay.once import feed
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Element, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.series.queue import habits
from stallwatch.series.queue.past import QueuePast
from stallwatch.shards.shard import SHARDS
from stallwatch.shards.subject_state import SubjectState


def habits_in(spool: Spool, settings: Settings) -> dict[Subject, str]:
    queues: dict[Subject, tuple[QueuePast, Policy]] = {}

    def note(state: SubjectState, policy: Policy) -> None:
        if isinstance(state.history, QueuePast):
            queues[state.subject] = state.history, policy

    def detect(batch: MicroBatch[Element]) -> None:
        for part in key_by_subject.split(batch):
            shards[part.shard].process(part)

    key_by_subject, shards = KeyBySubject(), [Detect(settings, note) for _ in range(SHARDS)]
    feed(Playback(spool), [detect])
    return {subject: habits.sentence(*queue) for subject, queue in queues.items()}
