"""Kafka: topics, and consumer groups' offsets."""
