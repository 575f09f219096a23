"""Two copies of the service, which both judge and tell each fault once. See docs/pair.md."""
