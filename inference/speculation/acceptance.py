"""How often proposed tokens were accepted, keyed by their source and its confidence."""

from collections.abc import Hashable

_DECAY = 0.99
_PRIOR_WEIGHT = 4


class AcceptanceRates:
    def __init__(self) -> None:
        self._counts: dict[Hashable, tuple[float, float]] = {}

    def rate(self, key: Hashable, prior: float) -> float:
        accepted, tried = self._counts.get(key, (0.0, 0.0))
        return (accepted + prior * _PRIOR_WEIGHT) / (tried + _PRIOR_WEIGHT)

    def record(self, key: Hashable, was_accepted: bool) -> None:
        accepted, tried = self._counts.get(key, (0.0, 0.0))
        self._counts[key] = (accepted * _DECAY + was_accepted, tried * _DECAY + 1)

    def fade(self, key: Hashable) -> None:
        """Drift back to the prior, so that what was given up on is tried again some day."""
        accepted, tried = self._counts.get(key, (0.0, 0.0))
        self._counts[key] = (accepted * _DECAY, tried * _DECAY)
