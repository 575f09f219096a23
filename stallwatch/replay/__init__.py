"""Judging recorded input to its end, and what that adds up to."""
