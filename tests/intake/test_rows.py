"""Samples are the same in arrays, in rows and packed as they are one by one."""

import random
from collections import defaultdict

import numpy as np
import pytest
from msgspec.structs import replace

from stallwatch.intake import contents
from stallwatch.intake.contents import TickAssigner
from stallwatch.intake.packing import pack, unpack
from stallwatch.intake.rows import add_rows
from stallwatch.intake.ticks import TickBuffer
from stallwatch.schemas.columns import Columns
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch, Form, Row, Sample, Series, Subject, records_of
from stallwatch.series.rows import rows_of

T = 1_800_000_000.0


def samples(seed, count=600):
    """Some are statements, and some repeat a series and time."""
    dice = random.Random(seed)
    return [
        Sample(
            T + dice.randrange(20) / 2,
            Series(
                Subject("sqs", "c", dice.choice("abc")),
                dice.choice(["waiting", "running", "arrived", "heartbeat"]),
                Form.LEVEL,
                dice.choice(["", "x"]),
            ),
            float(dice.randrange(5)),
        )
        for _ in range(count)
    ]


def plain(ticks):
    return [(tick, sorted(map(repr, records_of(own)))) for tick, own in sorted(ticks)]


@pytest.mark.parametrize("seed", range(5))
def test_arrays_give_the_rows_that_a_shard_would_make(seed):
    some, ticks, by_subject = samples(seed), {}, defaultdict(list)
    add_rows(ticks, Columns.of(some, np.full(len(some), T)))
    statements = [each for each in some if each.series.signal == "heartbeat"]
    for sample in some:
        by_subject[sample.subject] += [sample] * (sample not in statements)
    rows = [row for subject, own in by_subject.items() for row in rows_of(subject, own)]
    assert sorted(map(repr, ticks[T])) == sorted(map(repr, rows + statements))
    assert plain(unpack(pack([*ticks.items()]))) == plain(ticks.items())


@pytest.mark.parametrize("run", [50, 100_000])
def test_a_file_is_sorted_alike_from_columns_and_from_records(run, monkeypatch):
    def assigned(batches):
        assigner, ticks = TickAssigner(2.0), defaultdict(list)
        for each in assigner.runs(batches):
            for tick, elements in each.items():
                ticks[tick] += elements
        assert any(isinstance(element, Row) for element in ticks[T + 2])
        return plain(ticks.items()), assigner.contents

    monkeypatch.setattr(contents, "RUN", run)
    parts = [samples(seed, 40) for seed in range(10)]
    in_columns = [Batch([], None, [Columns.of(part, np.zeros(len(part)))]) for part in parts]
    ticks, found = assigned(in_columns)
    assert (ticks, found) == assigned(map(Batch, parts))
    assert found.records == sum(len(own) for _, own in ticks) == 400
    assert [tick - T for tick, _ in ticks] == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("seed", range(5))
def test_live_columns_wait_for_their_ticks_as_records_do(seed):
    """With some that are overdue, some from the future, and a restart."""
    dice, loose, bulk = random.Random(seed), TickBuffer(1.0), TickBuffer(1.0)
    for step in range(12):
        some = samples(100 * seed + step, 40)
        some[0] = replace(some[0], ts=T + 4000)
        arrivals = [T + step + dice.uniform(-3, 4) for _ in some]
        for sample, arrived in zip(some, arrivals, strict=True):
            loose.add(Batch([sample], arrived))
        bulk.add(Batch([], max(arrivals), [Columns.of(some, np.array(arrivals))]))
        assert plain(bulk.held()) == plain(loose.held())
        assert bulk.from_the_future == loose.from_the_future > 0
        if step == 5:
            loose, bulk = (TickBuffer(1.0, each.clock, each.held()) for each in (loose, bulk))
        clock = T + step if step < 11 else np.inf
        assert plain(bulk.close(clock)) == plain(loose.close(clock))
    assert bulk.held() == []


def test_what_came_before_the_damage_is_kept():
    def damaged():
        yield Batch(samples(1))
        raise UserError("damaged")

    runs = []
    with pytest.raises(UserError):
        runs.extend(TickAssigner(1.0).runs(damaged()))
    assert sum(len(records_of(own)) for run in runs for own in run.values()) == len(samples(1))
