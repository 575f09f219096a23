"""The causes of a Kafka cluster."""
