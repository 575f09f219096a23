"""A queue's current numbers, as its report carries them to diagnosis."""

from msgspec import Struct, convert

from stallwatch.schemas.findings import Report
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, HOUR


class Vitals(Struct, kw_only=True):
    """None is unknown. Rates are for each second, over the last few minutes."""

    waiting: float | None = None
    running: float | None = None
    oldest_age_seconds: float | None = None
    expires_in_seconds: float | None = None
    workers: float | None = None
    all_running: float | None = None  # over all queues that share the workers
    longest_run: float | None = None
    processes: float | None = None
    quiet_processes: float | None = None
    processes_fell_at: float = 0
    partitions: float | None = None
    worker_names: list[str] | None = None
    interval: float | None = None
    objective: float = DEFAULT_OBJECTIVE
    critical_after: float = HOUR
    attempts: float | None = None
    throughput: float | None = None
    service: float | None = None
    usual_arrivals: float | None = None
    usual_throughput: float | None = None
    usual_service: float | None = None
    usual_running: float | None = None
    backlogged_seconds: float = 0
    stalled_seconds: float = 0
    flowed_seconds: float = 0  # just before that stall
    has_own_workers: bool = False  # they come and go with its work
    new_retries: float = 0
    retrying_kind: str | None = None
    retrying_error: str | None = None

    @classmethod
    def of(cls, report: Report | None) -> "Vitals":
        return convert(report.vitals, cls) if report else cls()

    @property
    def busy(self) -> float | None:
        """How many workers it keeps busy, by Little's law."""
        return _by_littles_law(self.throughput, self.service, self.running)

    @property
    def usually_busy(self) -> float | None:
        return _by_littles_law(self.usual_throughput, self.usual_service, self.usual_running)


def _by_littles_law(
    throughput: float | None, service: float | None, running: float | None
) -> float | None:
    if throughput is None:
        return running
    return None if throughput and service is None else throughput * (service or 0)
