"""Dividing a file into parts."""

from collections.abc import Sequence


def packed(sizes: Sequence[int], most: int) -> list[range]:
    """Runs of about equal size, none larger than `most` unless one item is."""
    aim = sum(sizes) / max(-(-sum(sizes) // most), 1)
    starts, held = [0], 0
    for at, size in enumerate(sizes):
        if held and (held + size > most or held >= aim):
            starts.append(at)
            held = 0
        held += size
    return [range(*ends) for ends in zip(starts, [*starts[1:], len(sizes)], strict=True) if sizes]
