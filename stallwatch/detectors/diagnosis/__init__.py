"""Findings to a cause, advice and an incident's life: pure."""
