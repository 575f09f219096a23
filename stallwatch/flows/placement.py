"""Which process does what.

Bytewax sends a key to the process that its hash names, modulo their number. These keys were found
by trying numbers in turn: each has the same remainder for any number of processes up to 16. With
another hash, the work would only be spread less evenly.
"""

from stallwatch.shards.shard import SHARDS

PROCESS_KEYS = [
    *("1146436", "742883", "530847", "153240", "441583", "247793", "192454", "193183"),
    *("819996", "1043614", "1984029", "1620088", "427660", "218513", "3000898", "207285"),
]
CORRELATOR, PUBLISHER = "1697491", "publisher"  # both in the first process
READING_SHARE = 1 / 3  # of the work on a live source, which only the first process can do


def shard_keys(processes: int, is_reading: bool) -> list[str]:
    """The key of each shard. The first process takes fewer while it has sources to read."""
    share = 1 / processes
    if is_reading:
        share = max(0, (share - READING_SHARE) / (1 - READING_SHARE))
    own, others = round(share * SHARDS), PROCESS_KEYS[1:processes]
    return PROCESS_KEYS[:1] * own + [others[n % len(others)] for n in range(SHARDS - own)]
