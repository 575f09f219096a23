"""Job queues that live in Redis."""
