"""Several channels as one, with nothing lost that any of them holds.

Their plain mean is silence where a microphone was wired the wrong way round, and faint where
most channels are unused.
"""

import numpy as np
from numpy.typing import NDArray

_MEMORY = 0.75  # how much of the earlier blocks' covariance each block keeps
_OPPOSED = -0.2  # a correlation that unrelated sounds do not reach


class Mixer:
    def __init__(self, channels: int) -> None:
        self._covariance = np.zeros((channels, channels))
        self._weights: NDArray[np.float64] | None = None

    def mix(self, block: NDArray[np.float32]) -> NDArray[np.float32]:
        """`block` has a row for each moment, and a column for each channel."""
        centred = block - block.mean(axis=0)  # an unused input may rest away from zero
        self._covariance = _MEMORY * self._covariance + centred.T @ centred
        weights = _weights(self._covariance)
        before = weights if self._weights is None else self._weights
        self._weights = weights = -weights if weights @ before < 0 else weights
        gliding = np.linspace(before, weights, len(block))  # a jump would click
        return np.asarray((block * gliding).sum(axis=1).clip(-1, 1), np.float32)


def _weights(covariance: NDArray[np.float64]) -> NDArray[np.float64]:
    """A channel that opposes the louder ones is inverted. The mix is as loud as the loudest."""
    levels = np.sqrt(covariance.diagonal())
    if not levels.any():
        return np.full(len(levels), 1 / len(levels))
    signs = np.zeros(len(levels))
    for channel in np.argsort(-levels, kind="stable"):
        scale = levels[channel] * np.sqrt(max(float(signs @ covariance @ signs), 0.0))
        signs[channel] = -1 if signs @ covariance[channel] < _OPPOSED * scale else 1
    return np.asarray(signs * levels.max() / np.sqrt(signs @ covariance @ signs))
