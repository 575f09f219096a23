"""A learned usual value."""

from river import stats


class RunningMean(stats.Mean):
    """A weighted mean that is exact while young and then forgets at a steady rate."""

    def learn(self, value: float, weight: float, memory: float) -> None:
        """Take in a value. The past never weighs more than `memory`, in the unit of `weight`."""
        if weight > 0:
            if self.n > memory:
                self.n = memory
            self.update(value, weight)

    def usual(self, least: float = 0) -> float | None:
        """The mean, once more than `least` weight stands behind it."""
        return self._mean if self.n > least else None
