"""Stretches in which there was work and next to none of it finished."""

from msgspec import Struct

from stallwatch.series.queue.frames import Frame

TRICKLE = 0.1  # of the usual throughput; slow jobs or lost workers leave more than this


class Stall(Struct):
    since: float
    waiting_since: float | None = None
    finished: float = 0
    arrived: float = 0


class Stalls(Struct, array_like=True, gc=False):
    """The current stall, and the rhythm of a queue whose consumers work in rounds."""

    current: Stall | None = None
    rounds: tuple[tuple[float, float], ...] = ()  # recent waits, and the busy time before each
    busy_seconds: float = 0
    calm_frames: int = 0
    flowed: bool = False  # it has been seen to keep up without pausing

    def step(self, frame: Frame, before: Frame | None, usual: float, longest_round: float) -> None:
        if frame.moved is None and frame.waiting is None:
            return  # missing data neither ends a stall nor begins one
        # Their first jobs take time, and that is not more of the same stall.
        workers_came = before and before.waiting and before.held == 0 and frame.held
        if workers_came or not self._goes_on(frame, usual):
            if self.current:
                self._end(self.current, frame.start, longest_round)
            if frame.moved:
                self.busy_seconds += frame.end - frame.start
            if not self.flowed:
                self.calm_frames += 1
                self.flowed = self.calm_frames >= 3
            return
        stall = self.current or Stall(frame.start)
        self.current, self.calm_frames = stall, 0
        stall.finished += frame.finished or 0
        stall.arrived += frame.arrived or 0
        if not frame.waiting:
            stall.waiting_since = None
        elif stall.waiting_since is None:
            # Of several jobs, the first came early in the frame. A single one may be new.
            early = frame.waiting > 2 or bool(before and before.waiting)
            stall.waiting_since = frame.start if early else frame.end

    def _end(self, stall: Stall, at: float, longest_round: float) -> None:
        self.current, waited = None, at - stall.waiting_since if stall.waiting_since else 0
        if waited > 0:
            rounds = (*self.rounds[-3:], (waited, self.busy_seconds))
            self.rounds, self.busy_seconds = rounds if waited <= longest_round else (), 0

    def _goes_on(self, frame: Frame, usual: float) -> bool:
        pending = (frame.waiting or 0) + (frame.running or 0)
        if not pending or frame.moved is None:
            return False
        if not frame.moved or frame.finished is None:
            return not frame.moved
        stall = self.current
        finished = frame.finished + (stall.finished if stall else 0)
        return (
            finished <= 2 * TRICKLE * pending  # else it is only a quiet hour
            and finished <= TRICKLE * usual * (frame.end - (stall.since if stall else frame.start))
            and frame.finished <= max(2, 3 * TRICKLE * usual * frame.seconds)
        )

    def is_interruption(self, now: float, usual: float, least: float) -> bool:
        """Whether work has waited in vain for `least` seconds, which is not this queue's way."""
        since = self.current.waiting_since if self.current else None
        if since is None or now - since < least:
            return False
        return usual * (now - since) >= 10 and not self.cadence

    @property
    def cadence(self) -> float:
        """The usual wait, for a queue that spends more time between rounds than in them."""
        if len(self.rounds) < 2:
            return 0
        waits = [waited for waited, _ in self.rounds]
        busy = sum(busy for _, busy in self.rounds[1:]) + self.busy_seconds
        if sum(waits[1:]) < busy / 2:
            return 0
        return sorted(waits)[-2 if len(waits) > 2 else -1]  # the longest may have been a fault
