"""RabbitMQ, read through its management plugin."""
