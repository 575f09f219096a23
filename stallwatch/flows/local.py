"""The dataflow's steps as plain calls, so that one reading can feed several replays."""

from collections.abc import Callable

from msgspec.structs import replace

from stallwatch.flows.steps import Correlate, Detect, KeyBySubject
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Element
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import SHARDS


class LocalFlow:
    def __init__(
        self, settings: Settings, on_reports: Callable[[MicroBatch[Report]], None] | None = None
    ) -> None:
        self.messages: list[Incident] = []
        self._settings, self._on_reports = settings, on_reports
        self._key_by_subject = KeyBySubject()
        self._detect = [Detect(settings) for _ in range(SHARDS)]
        self._correlate = Correlate(settings)

    def take(self, batch: MicroBatch[Element]) -> None:
        if start := batch.restore:
            settings = replace(self._settings, time=start.settings.time)
            batch = replace(batch, restore=replace(start, settings=settings))
        for part in self._key_by_subject.split(batch):
            reports = self._detect[part.shard].process(part)
            if self._on_reports:
                self._on_reports(reports)
            if incidents := self._correlate.process(reports):
                self.messages += incidents.items()
