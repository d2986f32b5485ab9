"""How long tokens take to compute, measured as the engine runs."""

import math


class MovingAverage:
    """Follows a measurement, forgetting old values at the given rate."""

    def __init__(self, value: float, rate: float) -> None:
        self.value, self._rate = value, rate

    def add(self, sample: float) -> None:
        self.value += self._rate * (sample - self.value)


class Pace:
    """A token costs one unit for the weights, and one more for every `parity` tokens before it."""

    def __init__(self, parity: float, seconds_per_unit: float) -> None:
        self._parity = parity
        self.seconds_per_unit = self._best = seconds_per_unit

    def seconds(self, position: int, tokens: int) -> float:
        return self.seconds_per_unit * tokens * (1 + (position + tokens / 2) / self._parity)

    def tokens_within(self, seconds: float, position: int) -> int:
        """The inverse of `seconds`."""
        base, units = self._parity + position, max(0.0, seconds) / self.seconds_per_unit
        return int(math.sqrt(base**2 + 2 * self._parity * units) - base)

    def best_minute(self) -> int:
        """The longest prompt of a minute at the best pace so far, which a busy spell leaves be."""
        return Pace(self._parity, self._best).tokens_within(60, 0)

    def correct(self, expected: float, measured: float) -> None:
        """Quick to believe that the machine got slower, since that is what freezes streams."""
        ratio = min(measured / expected, 4.0)
        self.seconds_per_unit *= ratio ** (0.7 if ratio > 1 else 0.3)
        self._best = min(self._best, self.seconds_per_unit)
