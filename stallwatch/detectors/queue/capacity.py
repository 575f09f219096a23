"""How many workers a load needs."""

from math import ceil

from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.load import Load
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import count, duration, number, percent
from stallwatch.schemas.records import System

TARGET_UTILIZATION = 0.5  # waits stay short below it, and climb steeply toward 1


def parallelism(threads: float, io_share: float) -> float:
    """Amdahl's law: under Ruby's global lock only the time spent on I/O runs in parallel."""
    return 1 / (1 - io_share + io_share / threads)


def plan(case: QueueCase, load: Load, in_flight: bool) -> tuple[Facts, list[str]]:
    """The capacity facts that the load allows, and advice in the same numbers."""
    arrivals, throughput = load.arrivals, load.throughput
    if arrivals is None or not throughput:
        return {}, [f"Add {case.workers}, or hold back the producers."]
    demand = arrivals + (load.failures or 0)  # a failed attempt comes again
    # While work waits every worker is busy, so what they finish is all that they can.
    facts: Facts = {"utilization": demand / throughput}
    service, workers = load.service, case.vitals.workers
    if in_flight:  # claimed work waits inside the workers, so its time is no service time
        service = None
    elif service:
        facts["offered_load"] = arrivals * service
        workers = throughput * service
    to_keep_up = demand / TARGET_UTILIZATION
    to_catch_up = demand + (case.vitals.waiting or 0) / case.objective
    growing = demand >= throughput
    times = (to_keep_up if growing else to_catch_up) / throughput
    if not workers:
        factor = max(2, ceil(times))
        return facts, [
            f"Run about {factor} times as many {case.workers}, or hold back the producers."
        ]
    needed = ceil(workers * times)
    aim = (
        f"to run at {percent(TARGET_UTILIZATION)} utilization"
        if growing
        else f"to clear the backlog in {duration(case.objective)}"
    )
    facts["workers_needed"] = float(needed)  # a whole number past 64 bits could not be saved
    unit = "threads" if case.system == System.SIDEKIQ else case.workers
    advice = [f"Go from about {number(round(workers))} to {needed:,} {unit} {aim}."]
    if limit := _limit(case):
        most, why, instead = limit
        if needed > most:
            facts["workers_needed"] = most
            more = f"Go up to {number(most)} {unit}, {why}. " if most > round(workers) else ""
            advice = [f"{more}It would take {needed:,} {unit} {aim}, so {instead}.".lstrip()]
            if not more:
                advice[0] = f"The {unit} already number {number(most)}, {why}. {advice[0]}"
            needed = int(most)
    return facts, advice + _ruby(case, needed, facts)


def _limit(case: QueueCase) -> tuple[float, str, str] | None:
    limits = []
    if most := case.policy.max_workers:
        limits.append((float(most), "the configured limit", "shed load or make the work faster"))
    if partitions := case.vitals.partitions:
        limits.append((partitions, "one for each partition", "add partitions or speed them up"))
    if spare := case.spare_connections():
        busy = case.vitals.workers or case.vitals.running or case.vitals.all_running or 0
        limits.append((busy + spare, "all that the database's connections allow", "add a pooler"))
    return min(limits, default=None)


def _ruby(case: QueueCase, threads_needed: int, facts: Facts) -> list[str]:
    all_threads, processes = case.shared.workers, case.shared.processes
    threads = case.policy.threads or (
        all_threads / processes if all_threads and processes else None
    )
    if case.policy.io_share is None or not threads:
        ruby = case.system == System.SIDEKIQ
        return ["Add processes, not threads, unless the jobs mostly wait on I/O."] if ruby else []
    effective = parallelism(threads, case.policy.io_share)
    facts["effective_parallelism"] = effective
    needed = ceil(threads_needed / effective)
    facts["processes_needed"] = float(needed)
    do = "does" if round(threads) == 1 else "do"
    fleet = "1 process" if needed == 1 else f"{needed:,} processes"
    return [
        f"At {percent(case.policy.io_share)} I/O, {count(threads, 'thread')} {do} the work of"
        f" {number(effective)} (Amdahl's law), so run {fleet}."
    ]
