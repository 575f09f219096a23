"""Job tables."""
