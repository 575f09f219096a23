"""A learned usual value."""

from msgspec import Struct


class RunningMean(Struct, array_like=True, gc=False):
    """A weighted mean that is exact while young and then forgets at a steady rate."""

    n: float = 0.0  # the weight behind it
    mean: float = 0.0

    def learn(self, value: float, weight: float, memory: float) -> None:
        """Take in a value. The past never weighs more than `memory`, in the unit of `weight`."""
        if weight > 0:
            self.n = (memory if self.n > memory else self.n) + weight
            self.mean += weight / self.n * (value - self.mean)

    def usual(self, least: float = 0) -> float | None:
        """The mean, once more than `least` weight stands behind it."""
        return self.mean if self.n > least else None
