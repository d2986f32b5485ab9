"""Summing up times."""

from collections.abc import Sequence

import numpy as np


def spread(seconds: Sequence[float], tail: int = 95) -> str:
    median, high, most = np.percentile(seconds, [50, tail, 100]) * 1000
    return (
        f"median {median:.0f} ms, p{tail} {high:.0f} ms, most {most:.0f} ms (of {len(seconds):,})"
    )
