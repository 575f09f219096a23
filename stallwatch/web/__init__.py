"""Pages for people: the report of a replay, and the status of the running service."""
