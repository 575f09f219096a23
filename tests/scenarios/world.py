"""The simulated queue and its collectors."""

from stallwatch.testing.collectors import EPOCH, group, job_events, sample, sidekiq, sqs, total
from stallwatch.testing.simulation import DAY, HOUR, KINDS, MINUTE, Load, Run, outage, simulate

__all__ = [
    "DAY",
    "EPOCH",
    "HOUR",
    "KINDS",
    "MINUTE",
    "Load",
    "Run",
    "group",
    "job_events",
    "outage",
    "sample",
    "sidekiq",
    "simulate",
    "sqs",
    "total",
]
