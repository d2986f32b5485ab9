"""As much of a page as there is room for: the parts that best match the question."""

import math
from collections import Counter
from collections.abc import Iterable

from retrieval.chunking import chunk
from retrieval.reading import Block
from retrieval.terms import terms

_PIECE = 400  # characters
_MAX_PIECES = 1000


def excerpt(blocks: Iterable[Block], question: str, room: int) -> str:
    """In the page's order. Where nothing matches, that is its beginning."""
    pieces = [
        piece for piece, _ in zip(chunk(blocks, len, _PIECE), range(_MAX_PIECES), strict=False)
    ]
    wanted = set(terms(question))
    matched = [wanted.intersection(terms(piece.embedded)) for piece in pieces]
    spread = Counter(term for found in matched for term in found)

    def worth(at: int) -> float:
        return sum(math.log(1 + len(pieces) / spread[term]) for term in matched[at])

    chosen: set[int] = set()
    for at in sorted(range(len(pieces)), key=worth, reverse=True):
        if chosen and len(pieces[at].text) > room:
            break
        chosen.add(at)
        room -= len(pieces[at].text) + 1
    return "\n".join(
        pieces[at].text[pieces[at].overlap if at - 1 in chosen else 0 :] for at in sorted(chosen)
    )
