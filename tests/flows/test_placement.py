from collections import Counter

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.run import cli_main
from bytewax.testing import TestingSource as Source

from stallwatch.flows.placement import CORRELATOR, PROCESS_KEYS, shard_keys


@pytest.mark.parametrize("workers", [2, 3, 7, 16])
def test_bytewax_sends_each_key_where_we_mean_it_to_go(workers):
    found = {}

    class Noting(DynamicSink, StatelessSinkPartition):
        def build(self, step_id, worker_index, worker_count):
            own = Noting()
            own.worker = worker_index
            return own

        def write_batch(self, items):
            found.update((key, self.worker) for key, _ in items)

    flow, keys = Dataflow("placement"), [CORRELATOR, *PROCESS_KEYS[:workers]]
    keyed = op.input("in", flow, Source([(key, 0) for key in keys]))
    op.output("out", op.stateful_map("place", keyed, lambda _, n: (None, n)), Noting())
    cli_main(flow, workers_per_process=workers, process_id=0, addresses=[])
    assert [found[key] for key in keys] == [0, *range(workers)]


@pytest.mark.parametrize(
    ("processes", "is_reading", "shards"),
    [
        (1, True, [16]),
        (2, False, [8, 8]),
        (2, True, [4, 12]),
        (3, True, [0, 8, 8]),
        (4, False, [4, 4, 4, 4]),
        (16, True, [0, 2, *[1] * 14]),
    ],
)
def test_the_process_that_reads_takes_fewer_shards(processes, is_reading, shards):
    taken = Counter(shard_keys(processes, is_reading))
    assert [taken[key] for key in PROCESS_KEYS[:processes]] == shards
