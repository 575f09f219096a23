"""Each queue's numbers, for Prometheus."""

from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily

from stallwatch.detectors.cause import Family, family_of
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Subject
from stallwatch.web.summary import SubjectSummary

MOST_QUEUES = 2_000
LABELS = ("system", "cluster", "queue")
GAUGES = {
    "waiting": ("waiting", "Work that is not yet picked up."),
    "wait_seconds": ("longest_wait", "The wait of new work, or of the oldest if that is longer."),
    "usual_wait_seconds": ("usual_wait", "The longest wait that is a habit."),
    "wait_limit_seconds": ("objective", "The wait that is tolerated."),
    "drain_seconds": ("drain", "Until the backlog is gone. Absent unless it shrinks."),
    "utilization": ("utilization", "The attempts that are due, over what the workers can do."),
    "workers": ("workers", "As its source reports them."),
    "workers_needed": ("workers_needed", "Jobs to run at once, to keep up and to catch up."),
    "arrivals_per_second": ("arrivals", "Over the last few minutes."),
    "usual_least_arrivals_per_second": ("least_arrivals", "Around this hour of the day."),
    "usual_most_arrivals_per_second": ("most_arrivals", "Around this hour of the day."),
    "throughput_per_second": ("throughput", "Attempts finished, over the last few minutes."),
}
"""By name: the reading, and its help."""


def queue_metrics(
    current: Mapping[Subject, SubjectSummary], still_open: Sequence[Incident]
) -> Iterator[GaugeMetricFamily]:
    """`current` leaves out the subjects whose numbers are out of date."""
    incidents = {each.subject: each for each in still_open}
    queues = sorted(
        (each for each in {*current, *incidents} if family_of(each.system) is Family.QUEUE),
        key=lambda each: (each not in incidents, each),
    )
    gauges = {
        reading: GaugeMetricFamily(f"stallwatch_queue_{name}", words, labels=LABELS)
        for name, (reading, words) in GAUGES.items()
    }
    opened = GaugeMetricFamily("stallwatch_queue_open_incidents", "0 or 1.", labels=LABELS)
    causes = GaugeMetricFamily(
        "stallwatch_queue_incident", "1 while it is open.", labels=(*LABELS, "cause", "severity")
    )
    for queue in queues[:MOST_QUEUES]:
        labels = (queue.system, queue.cluster, queue.name)
        opened.add_metric(labels, queue in incidents)
        if incident := incidents.get(queue):
            causes.add_metric((*labels, incident.cause, incident.severity), 1)
        summary = current.get(queue)
        numbers = summary.latest.unpacked() | summary.sizing.unpacked() if summary else {}
        for reading, gauge in gauges.items():
            if (value := numbers.get(reading)) is not None:
                gauge.add_metric(labels, value)
    yield from (*gauges.values(), opened, causes)
    left_out = max(0, len(queues) - MOST_QUEUES)
    yield GaugeMetricFamily("stallwatch_queues_left_out", f"Past {MOST_QUEUES}.", left_out)
