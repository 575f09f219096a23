"""The history of a queue of any system."""
