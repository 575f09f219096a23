"""From records to pages."""

from collections import defaultdict

from stallwatch.testing import configured, incidents, pages, the_page

__all__ = ["configured", "incidents", "pages", "the_page", "told_by"]


def told_by(shard, correlator, records):
    """As `incidents`, for stages that do not start as new ones do."""
    ticks, messages = defaultdict(list), []
    for record in records:
        ticks[record.ts].append(record)
    for end, own in sorted(ticks.items()):
        for _, told in correlator.advance(shard.advance([(end, own)], end), end):
            messages += told
    return messages
