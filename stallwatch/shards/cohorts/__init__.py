"""Calm queues that report alike are aligned, learned from and tested together, in NumPy.

This only does sooner what `SubjectState` would, for the steps in which nothing begins or ends.
Any other step is left to that, with the detectors. A change to what a calm step does must be made
in both, and tests/shards/test_cohorts.py fails until it is.
"""
