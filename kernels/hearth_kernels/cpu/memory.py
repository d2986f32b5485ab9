"""Memory as the kernels want it: aligned, padded, and on huge pages where they help."""

import contextlib
import mmap

import numpy as np
from numpy.typing import NDArray

GROUP = 64
"""Every width is padded with zeros to a multiple of this."""


def padded(size: int, unit: int = GROUP) -> int:
    return -(-size // unit) * unit


def prefer_huge_pages(mapping: mmap.mmap) -> None:
    with contextlib.suppress(AttributeError, OSError):  # only some systems have them
        mapping.madvise(mmap.MADV_HUGEPAGE)


def allocate(size: int) -> NDArray[np.uint8]:
    """Zeros, which take up no memory until they are written."""
    mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    prefer_huge_pages(mapping)
    return np.frombuffer(mapping, dtype=np.uint8)
