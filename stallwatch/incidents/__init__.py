"""Which verdicts are one fault, an incident's lifecycle, and what is news."""
