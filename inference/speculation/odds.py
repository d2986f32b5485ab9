"""How often guesses have turned out right, by the evidence that each had."""

from collections.abc import Hashable

_MEMORY = 0.99
_PRIOR_WEIGHT = 4


class Odds:
    def __init__(self) -> None:
        self._counts: dict[Hashable, tuple[float, float]] = {}

    def chance(self, evidence: Hashable, prior: float) -> float:
        right, tried = self._counts.get(evidence, (0.0, 0.0))
        return (right + prior * _PRIOR_WEIGHT) / (tried + _PRIOR_WEIGHT)

    def record(self, evidence: Hashable, was_right: bool) -> None:
        right, tried = self._counts.get(evidence, (0.0, 0.0))
        self._counts[evidence] = (right * _MEMORY + was_right, tried * _MEMORY + 1)

    def fade(self, evidence: Hashable) -> None:
        """Drift back to the prior, so that what was given up on is tried again some day."""
        right, tried = self._counts.get(evidence, (0.0, 0.0))
        self._counts[evidence] = (right * _MEMORY, tried * _MEMORY)
