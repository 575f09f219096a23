"""Which of the queue detectors could find anything, told from a glance at the history.

Most steps of most queues need none. Each test here repeats only a detector's first condition.
"""

from stallwatch.detectors.cause import Detector
from stallwatch.detectors.queue import (
    age_trend,
    dead_letter_growth,
    duplicate_runs,
    events_stopped,
    in_flight_growth,
    long_wait,
    partition_stuck,
    poison_job,
    processing_failures,
    producers_stopped,
    records_lost,
    slow_decline,
    unregistered_kind,
    workers_vanished,
    zero_throughput,
)
from stallwatch.series.queue.observed import ObservedQueue

REVIEWS = (slow_decline.detect_wait_drift, slow_decline.detect_failure_drift, long_wait.detect)
GROUPS: tuple[tuple[Detector, ...], ...] = (
    (
        events_stopped.detect_events_stopped,
        poison_job.detect_retry_loop,
        unregistered_kind.detect_kind_unserved,
        duplicate_runs.detect_repeated_runs,
    ),
    (poison_job.detect_blocked_group,),
    (poison_job.detect_stranded,),
    (zero_throughput.detect,),
    (workers_vanished.detect,),
    (partition_stuck.detect_partition_stall, records_lost.detect_records_lost),
    (processing_failures.detect_divergence, processing_failures.detect_failure_rate),
    (in_flight_growth.detect,),
    (age_trend.detect,),
    (dead_letter_growth.detect,),
    (producers_stopped.detect_arrivals_stopped,),
    REVIEWS,
)


def signs(queue: ObservedQueue) -> tuple[bool, ...]:
    """For each of GROUPS, whether it is worth asking. A detector that is in none always is."""
    failures, running = queue.failures, queue.now.running
    return (
        queue.jobs is not None,
        queue.ordered,
        queue.long_runs.head is not None,
        queue.pauses.current is not None,
        queue.arrived_unmeasured > 0,
        queue.offsets is not None or len(queue.partitions) > 0,
        failures.overall is not None or len(failures.kinds) > 0,
        running is not None and running >= in_flight_growth.FEWEST,
        not queue.is_prompt,
        queue.dead_letters.rise is not None,
        queue.arrivals.lull is not None or queue.batches.period > 0,
        queue.is_reviewed,
    )


def called_for(detectors: list[Detector], shown: tuple[bool, ...]) -> list[Detector]:
    idle = {each for group, sign in zip(GROUPS, shown, strict=True) if not sign for each in group}
    return [each for each in detectors if each not in idle]
