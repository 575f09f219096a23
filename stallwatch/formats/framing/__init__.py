"""Splits bytes into lines, documents or tables, and recognises the format of each."""
