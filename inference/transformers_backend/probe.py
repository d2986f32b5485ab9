"""Finds out, on the real weights, how a model can be trusted to go on from its cache.

`generate` only ever adds one token to one cache. Some architectures ignore their state when they
are given several, and some keep it in their modules, where it would pass from person to person.
"""

import logging
import random
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from hearth_kernels.ops import Span, StateUse
from inference.options import ModelError
from inference.transformers_backend.layout import Forward, Layout
from inference.transformers_backend.runner import TransformersRunner, geometry_of
from inference.transformers_backend.skeleton import WHAT_WOULD_WORK, cause

logger = logging.getLogger(__name__)

_CUTS = (0, 6, 7, 9, 12, 14)  # in short chunks, most tokens depend on what came before the cut
_FLOAT32_ERROR, _HALF_ERROR = 1e-3, 0.1
_SLOWER = "This model cannot go on from its cache %s (%s). That makes it slower still."


@torch.no_grad()
def probe(forward: Forward) -> tuple[Layout, int]:
    """Also gives the number of logits."""
    known = range(min(forward.model.config.get_text_config(decoder=True).vocab_size, 2000))
    first, second = (random.Random(seed).choices(known, k=_CUTS[-1]) for seed in (0, 1))
    tolerance = _FLOAT32_ERROR if forward.model.dtype == torch.float32 else _HALF_ERROR
    try:
        expected = forward.whole(first, len(first))
        other_ending = forward.whole(first[:7] + second[7:], len(first))
    except Exception as error:  # each architecture raises what it likes
        raise ModelError(
            f"transformers cannot run this model on text alone: {cause(error)}. {WHAT_WOULD_WORK}"
        ) from error
    if not expected.isfinite().all():
        raise ModelError("The model's logits are not numbers. Download its weights again.")
    if _error(other_ending[:7], expected[:7]) > tolerance:
        raise ModelError(f"This model is not causal: its tokens see later ones. {WHAT_WOULD_WORK}")

    def error_with(layout: Layout) -> float:
        return _error(_in_turns(forward, layout, first, second)[_CUTS[1] :], expected[_CUTS[1] :])

    try:
        layout = Layout.measured(forward)
        by_token = replace(layout, resumption="tokens")
        if not (rounding := error_with(by_token)) <= tolerance:
            raise ValueError("the logits change")
    except Exception as error:  # noqa: BLE001 - it is logged, and the model does without
        logger.warning(_SLOWER, "at all", cause(error))
        return Layout("never"), expected.shape[1]
    if layout.state_bytes:  # whose loss could hide within what 16 bits are allowed
        tolerance = min(3 * rounding + _FLOAT32_ERROR, tolerance)
    try:
        if not error_with(layout) <= tolerance:
            raise ValueError("the logits change")
    except Exception as error:  # noqa: BLE001
        logger.warning(_SLOWER, "by several tokens at once", cause(error))
        layout = by_token
    return layout, expected.shape[1]


def _in_turns(forward: Forward, layout: Layout, first: list[int], second: list[int]) -> Tensor:
    """The first text's logits, when the two are computed side by side."""
    geometry = geometry_of(layout, 0, 0)
    runner, logits = TransformersRunner(forward, layout, geometry, [2, 2]), []
    for start, stop in pairwise(_CUTS):
        spans = []
        for block, tokens in enumerate((first, second)):
            use = StateUse(block if start else None, [(stop - start, block)])
            state = use if geometry.state else None
            spans.append(Span(tokens[start:stop], start, [[block]], stop - start, state=state))
        logits.append(torch.from_numpy(runner.run(spans))[: stop - start])
    return torch.cat(logits)


def _error(found: Tensor, expected: Tensor) -> float:
    """The median over tokens, as in 16 bits a near tie between experts may go either way."""
    found, expected = (each.cpu() - each.cpu().mean(1, keepdim=True) for each in (found, expected))
    errors = (found - expected).norm(dim=1) / expected.norm(dim=1).clamp(min=1e-12)
    return float(errors.median())
