"""The dataflow's own steps, called in turn, so that one reading can feed several replays."""

from collections.abc import Callable

from msgspec.structs import replace

from stallwatch.flows.steps import CorrelatorStep, OrderStep, Router, ShardStep
from stallwatch.incidents.correlator import DESKS
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Record
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import SHARDS


class LocalFlow:
    def __init__(
        self, settings: Settings, overhear: Callable[[MicroBatch[Report]], None] | None = None
    ) -> None:
        self.messages: list[Incident] = []
        self._settings, self._overhear = settings, overhear
        self._router, self._order = Router(), OrderStep()
        self._shards = [ShardStep(settings) for _ in range(SHARDS)]
        self._desks = [CorrelatorStep(settings) for _ in range(DESKS)]

    def take(self, batch: MicroBatch[Record]) -> None:
        if start := batch.restore:
            settings = replace(self._settings, time=start.settings.time)
            batch = replace(batch, restore=replace(start, settings=settings))
        for hand in self._router.deal(batch):
            for reports in self._shards[hand.receiver].take(hand):
                if self._overhear:
                    self._overhear(reports)
                for news in self._desks[reports.receiver].take(reports):
                    for ordered in self._order.take(news):
                        self.messages += ordered.items()
