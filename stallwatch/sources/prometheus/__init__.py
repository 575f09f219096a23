"""Prometheus's query API, and /metrics pages."""
