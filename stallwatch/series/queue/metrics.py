"""What a frame of metrics lacks, worked out from the rest."""

from stallwatch.series.queue.frames import Frame

HEAD_NOT_MOVING = 0.9  # seconds of age gained a second; short of 1 by the jitter of scrapes
UNCOUNTED_EXITS = 0.1  # the share of arrivals that may expire, be purged or be only scheduled


def complete(frame: Frame, before: Frame | None, longest_run: float | None = None) -> None:
    """Fill in events that follow from others: what enters a queue waits, runs or has left."""
    if before is None or frame.start == frame.end:
        return
    running, ran = frame.running, before.running
    more_running = 0 if running is None or ran is None else running - ran
    _complete_endings(frame, more_running)
    if frame.finished is not None:
        frame.moved = frame.finished > 0
        if frame.arrived is not None:
            return
    waiting, waited = frame.waiting, before.waiting
    more_waiting = None if waiting is None or waited is None else waiting - waited
    if frame.finished is None:
        newly_taken = running and longest_run is not None and longest_run < frame.seconds
        frame.moved = bool(newly_taken) or _head_moved(frame, before, more_waiting)
        if frame.moved is not False and frame.arrived is not None and more_waiting is not None:
            frame.finished = max(0, frame.arrived - more_waiting - more_running)
            frame.moved = frame.moved or frame.finished > 0
    elif more_waiting is not None:
        left = frame.finished if frame.succeeded is None else frame.succeeded
        frame.arrived = left + more_waiting + more_running


def moved_by_kept(frame: Frame, before: Frame, more_kept: float) -> bool | None:
    """Where all else is silent: a job that finishes is stored, and its worker takes another."""
    if more_kept > 0:
        return True
    return False if frame.waiting and frame.held == before.held else None


def estimate_waiting(frame: Frame, before: Frame | None) -> float | None:
    """With no depth gauge, what came in less what was taken. It errs low, so it cannot creep."""
    taken = frame.finished if frame.started is None else frame.started
    if frame.arrived is None or taken is None:
        return None
    if frame.age == 0 or frame.empty_polls:
        return 0
    left = (before.waiting or 0) if before else 0
    return max(0, left + (1 - UNCOUNTED_EXITS) * frame.arrived - taken)


def _complete_endings(frame: Frame, more_running: float) -> None:
    finished, succeeded, failed = frame.finished, frame.succeeded, frame.failed
    if finished is not None:
        if failed is None and succeeded is not None:
            frame.failed = finished - succeeded
        elif succeeded is None:  # a failure counter may not exist until the first failure
            frame.failed = failed or 0
            frame.succeeded = finished - frame.failed if finished > frame.failed else 0
    elif succeeded is not None:
        if failed is None and frame.started is not None:
            # Received, not deleted and no longer in flight. With no receives, those are only
            # the leases of a consumer that has gone.
            failed = frame.failed = frame.started - succeeded - more_running if frame.started else 0
        frame.finished = succeeded + failed if failed and failed > 0 else succeeded
    elif frame.started is not None:
        frame.finished = max(0, frame.started - max(0, more_running))


def _head_moved(frame: Frame, before: Frame, more_waiting: float | None) -> bool | None:
    """Without any count of finished work, the levels may still tell."""
    if more_waiting is not None and more_waiting < 0:
        return True
    if frame.workers == 0 and not frame.running:
        return False
    if more_waiting is None or not frame.waiting:
        return None  # a large batch ages a second a second too, and only its depth shows it drain
    if frame.age is not None and before.age is not None:
        # The first sample of a stall has aged only since its oldest job came.
        return bool(before.waiting) and frame.age - before.age < HEAD_NOT_MOVING * frame.seconds
    return False if frame.held == 0 and before.held == 0 and more_waiting > 0 else None
