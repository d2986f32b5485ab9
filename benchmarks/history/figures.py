"""From the turns of a run to its figures."""

from collections.abc import Sequence
from itertools import pairwise

from benchmarks.history.app import Turn
from benchmarks.history.script import Fact


def way_in(fact: Fact, asked: Turn, kept: Sequence[str], in_window: bool) -> str | None:
    """How the fact reached the prompt, or None if it did not."""
    holding = [text for text in asked.recalled if fact.answer.casefold() in text.casefold()]
    if in_window:
        return "window"
    if any(text in kept for text in holding):
        return "kept"
    if any(text.startswith(("User: ", "Assistant: ")) for text in holding):
        return "recalled"
    return "summary" if holding else None


def cache_shares(turns: Sequence[Turn]) -> list[float]:
    """For each turn that follows no compaction, how much of the previous prompt was cached."""
    return [
        min(later.cached_tokens / earlier.prompt_tokens, 1)
        for earlier, later in pairwise(turns)
        if not follows_compaction(earlier, later)
    ]


def follows_compaction(earlier: Turn, later: Turn) -> bool:
    same_start = later.recalled[: len(earlier.recalled)] == earlier.recalled
    is_first = bool(later.recalled) and not earlier.recalled
    return later.prompt_tokens < earlier.prompt_tokens or not same_start or is_first
