"""A Kafka cluster's history: who is there, how replication stands, and how requests fare."""

from stallwatch.series.cluster.history import ClusterHistory

__all__ = ["ClusterHistory"]
