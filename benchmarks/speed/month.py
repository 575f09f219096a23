"""A simulated month through the dataflow's steps, with jobs and workers that come and go."""

import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from types import FunctionType, ModuleType

from benchmarks.speed import fleets
from benchmarks.speed.meter import Row

HOUR, DAY = 3600, 86400
SETTLED = 16  # days: by then each seasonal baseline is full, and old subjects are being forgotten
_POD = b'{"ts":%d,"system":"worker","entity":"pod-%d","metric":"memory_bytes","value":5e8}\n'


def reachable(root: object) -> int:
    """Bytes. The resident size of so small a fleet would hide a leak."""
    seen, waiting, total = set[int](), [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            total += sys.getsizeof(item)
            fields = getattr(item, "__struct_fields__", ())
            waiting += [*gc.get_referents(item), *(getattr(item, name) for name in fields)]
    return total


def hour_of_input(start: int, queues: int) -> bytes:
    """One queue stalls each day, and the worker is replaced each day."""
    fleet = fleets.Queues(60, {0: start // DAY * DAY + 10 * HOUR})
    lines = list(fleets.jobs(1, 0.05, HOUR, start))
    for at in range(start, start + HOUR, 60):
        lines += [_POD % (at, at // DAY), *(fleet.lines(queue, at) for queue in range(queues))]
    return b"".join(lines)


def sizes(queues: int, hours: int) -> list[int]:
    """At the start and the end, and after each day."""
    from stallwatch.flows.local import LocalFlow
    from stallwatch.formats.decoder import Decoder
    from stallwatch.formats.tally import Tally
    from stallwatch.intake.ticks import TickBuffer
    from stallwatch.schemas.micro_batch import MicroBatch
    from stallwatch.schemas.settings import Settings

    settings = Settings()
    decoder, flow = Decoder(settings.input, Tally()), LocalFlow(settings)
    buffer, found = TickBuffer(settings.time.tick), [reachable(flow)]
    for hour, start in enumerate(range(fleets.START, fleets.START + hours * HOUR, HOUR), 1):
        for batch in decoder.file(BytesIO(hour_of_input(start, queues)), "month", start):
            buffer.add(batch)
        flow.take(MicroBatch(buffer.close(start + HOUR - 1) or [], buffer.clock))
        flow.messages.clear()
        if hour % 24 == 0 or hour == hours:
            found.append(reachable(flow))
    assert not decoder.tally.rejected
    assert not decoder.tally.unknown
    return found


def elsewhere(*arguments: int) -> list[int]:
    """In another process, since the peak memory of each later child would start from ours."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(sizes, *arguments).result()


def month(size: float) -> Iterator[Row]:
    queues = max(1, round(2 * size))
    by_day = elsewhere(queues, 30 * 24)
    settled, last = by_day[SETTLED] - by_day[0], by_day[-1] - by_day[0]
    detail = f"{last / 1e3:,.0f} kB against {settled / 1e3:,.0f} kB"
    measure, ratio = f"State in memory on day 30, against day {SETTLED}", last / settled
    yield Row(measure, f"{ratio:.2f}x", "flat (1.1x)", ratio <= 1.1, detail)


def one_queue() -> Iterator[Row]:
    before, after = elsewhere(100, 2)
    yield Row("State of a queue with a full history", f"{(after - before) / 100 / 1e3:.0f} kB")
