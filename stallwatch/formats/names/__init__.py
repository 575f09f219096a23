"""Metric names as tables: one module for each family of collectors."""

from stallwatch.formats.names import (
    amqp,
    brokers,
    bullmq,
    cloudwatch,
    groups,
    resources,
    rq,
    sidekiq,
)
from stallwatch.schemas.input import MetricRow

TABLES: dict[str, list[MetricRow]] = {
    **cloudwatch.TABLES,
    **sidekiq.TABLES,
    **amqp.TABLES,
    **rq.TABLES,
    **bullmq.TABLES,
    **groups.TABLES,
    **brokers.TABLES,
    **resources.TABLES,
}
"""The rows of each collector."""
