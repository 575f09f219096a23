"""A share of the subjects: their state, timers and snapshots."""
