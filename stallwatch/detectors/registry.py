"""Every cause. Of those that fit a subject, the first that pages is named."""

from stallwatch.detectors import (
    monitor_blind,
    partner_lost,
    source_silent,
    threshold,
    unusual_metric,
)
from stallwatch.detectors.cluster import (
    broker_down,
    disk_filling,
    election_storm,
    isr_flapping,
    log_dir_offline,
    no_controller,
    node_silent,
    partitions_offline,
    replica_lagging,
    request_failures,
    slow_requests,
    split_controller,
    traffic_shift,
    unclean_election,
)
from stallwatch.detectors.queue import (
    consumers_stopped,
    dead_letters,
    duplicate_runs,
    events_stopped,
    long_wait,
    partition_stuck,
    poison_job,
    processing_failures,
    producers_stopped,
    queue_starved,
    rebalancing,
    records_lost,
    slow_decline,
    slow_jobs,
    under_capacity,
    unregistered_kind,
    workers_stuck,
)
from stallwatch.detectors.resource import (
    memory_cliff,
    pool_exhausted,
    publishers_blocked,
    redis_saturated,
)

CAUSES = (
    # Without data, nothing else can be said.
    monitor_blind.CAUSE,
    source_silent.CAUSE,
    # Queues. A cause comes before the causes whose symptoms it also produces.
    events_stopped.CAUSE,
    poison_job.CAUSE,
    unregistered_kind.CAUSE,
    consumers_stopped.CAUSE,
    workers_stuck.CAUSE,
    rebalancing.CAUSE,
    queue_starved.CAUSE,
    partition_stuck.CAUSE,
    records_lost.WHILE_STUCK,
    records_lost.WHILE_BEHIND,
    processing_failures.CAUSE,
    under_capacity.CAUSE,
    slow_jobs.CAUSE,
    dead_letters.CAUSE,
    duplicate_runs.CAUSE,
    producers_stopped.CAUSE,
    slow_decline.CAUSE,
    long_wait.CAUSE,
    # Kafka. Nothing else can be put right without a controller, and lost data must not go unsaid.
    no_controller.CAUSE,
    unclean_election.CAUSE,
    partitions_offline.CAUSE,
    split_controller.CAUSE,
    # A lost disk or broker explains replicas that are out of sync.
    log_dir_offline.CAUSE,
    broker_down.CAUSE,
    election_storm.CAUSE,
    isr_flapping.CAUSE,
    replica_lagging.CAUSE,
    # All of those make requests slow or fail.
    request_failures.CAUSE,
    slow_requests.CAUSE,
    disk_filling.CAUSE,
    node_silent.CAUSE,
    traffic_shift.CAUSE,
    # What workers depend on.
    memory_cliff.CAUSE,
    pool_exhausted.CAUSE,
    redis_saturated.CAUSE,
    publishers_blocked.CAUSE,
    # Any other series.
    unusual_metric.CAUSE,
    # A diagnosis says more than a broken rule does.
    threshold.CAUSE,
    # Found by the service itself.
    partner_lost.CAUSE,
)
