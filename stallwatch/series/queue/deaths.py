"""How many jobs died within a frame, where only the number of dead ones is reported."""

from msgspec import Struct

from stallwatch.series.queue.frames import Frame


class Deaths(Struct, array_like=True, gc=False):
    removed: float = 0  # by which the dead fell in the last frame, and may yet come back

    def in_dead_letter_queue(self, frame: Frame, before: Frame | None, sends: bool) -> Frame:
        """Moves to it are in no count of messages sent, so go by its depth.

        `sends` is whether the frame's arrivals were measured.
        """
        depth = frame.waiting
        if depth is not None and frame.running:
            # The count in flight is approximate, so it stands only for letters that were seen.
            known = depth + frame.running if before is None or before.dead is None else before.dead
            depth = max(depth, min(known, depth + frame.running))
        sent = frame.arrived if sends and frame.arrived else None
        dead = Frame(frame.start, frame.end, dead=depth, died=sent)
        self.count(dead, before, frame.succeeded or 0)
        return dead

    def count(self, frame: Frame, before: Frame | None, deleted: float = 0) -> None:
        if frame.died is not None or not frame.seconds or before is None:
            return
        if frame.dead is None or before.dead is None:
            frame.died = deleted or None
            return
        # A redrive shows in depth and in deletes a frame apart, and depth flickers by one.
        died = frame.dead - before.dead + deleted
        undone = min(before.died or 0, max(0, -died))
        if undone:
            before.died = (before.died or 0) - undone
        frame.died, self.removed = max(0, died - self.removed), max(0, -died - undone)
