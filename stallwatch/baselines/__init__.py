"""What is usual, and the test for what is not. Nothing here knows of queues."""
