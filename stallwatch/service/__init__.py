"""What `run` is: the service, its health and its HTTP server."""
