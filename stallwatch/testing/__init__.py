"""Scenarios: simulate a queue, report it as a collector would, and see what pages."""

from stallwatch.schemas.records import Form, Subject
from stallwatch.testing.collectors import EPOCH, group, job_events, sample, sidekiq, sqs
from stallwatch.testing.plugins import using
from stallwatch.testing.scenario import configured, incidents, pages, the_page
from stallwatch.testing.simulation import DAY, HOUR, MINUTE, Load, outage, simulate

__all__ = [
    "DAY",
    "EPOCH",
    "HOUR",
    "MINUTE",
    "Form",
    "Load",
    "Subject",
    "configured",
    "group",
    "incidents",
    "job_events",
    "outage",
    "pages",
    "sample",
    "sidekiq",
    "simulate",
    "sqs",
    "the_page",
    "using",
]
