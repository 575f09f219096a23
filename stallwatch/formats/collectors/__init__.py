"""A reader for what each collector or tool writes."""
