"""How many blocks each pool has, in a cache of so many tokens.

The counts do not depend on the number of layers, so every rank of a sharded model agrees on them.
"""

from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS, Geometry

# A full pool holds a chat's every token, and the others only a fixed amount for each chat. These
# balance the longest context against the number of chats.
_TOKENS_PER_WINDOW, _TURN_TOKENS = 8192, 256
_TOKENS_PER_STATE, _FEWEST_STATES = 1024, 8


def blocks_for(tokens: int) -> int:
    return -(-tokens // BLOCK_TOKENS)


def window_blocks(window: int) -> int:
    """The most that one sequence holds: a window before a block boundary, and a step after it."""
    return blocks_for(window - 1) + blocks_for(MAX_ROWS) + 1


def draft_states(blocks: int) -> int:
    """How much of a state pool one step's drafts may take. The rest keeps its snapshots."""
    return blocks // 3


def pool_blocks(geometry: Geometry, tokens: int) -> tuple[int, ...]:
    """One sequence of `tokens` always fits."""
    has_full_pool = any(cache.window is None for cache in geometry.caches)
    blocks = []
    for cache in geometry.caches:
        count = blocks_for(tokens)
        if cache.window and has_full_pool:
            kept = (cache.window + _TURN_TOKENS) * (1 + tokens / _TOKENS_PER_WINDOW)
            count = min(count, window_blocks(cache.window) + blocks_for(int(kept)))
        blocks.append(count)
    if geometry.state:
        blocks.append(_FEWEST_STATES + tokens // _TOKENS_PER_STATE)
    return tuple(blocks)
