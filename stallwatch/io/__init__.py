"""What sources and destinations share: URLs, and clients for HTTP and Kafka."""
