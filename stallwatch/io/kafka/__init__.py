"""Kafka clients, for input topics and alerts topics alike."""
