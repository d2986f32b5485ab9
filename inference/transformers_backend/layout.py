"""Divides transformers' cache into keys and values, which we page, and the rest, which we copy."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.cache_utils import (
    DummyLayer,
    DynamicLayer,
    DynamicSlidingWindowLayer,
    LinearAttentionAndFullAttentionLayer,
)
from transformers.generation.utils import ALL_CACHE_NAMES

from inference.transformers_backend.skeleton import Model

# How a model goes on from its cache: by any number of tokens, by one, or not at all.
Resumption = Literal["chunks", "tokens", "never"]

# These are matched exactly, as a subclass may keep anything.
_PAGED = (DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionAndFullAttentionLayer)
_STATELESS = (DynamicLayer, DynamicSlidingWindowLayer, DummyLayer)
_PROBE_TOKENS = 16


class Forward:
    """Calls a model on one sequence, with the arguments that it takes."""

    def __init__(self, model: Model) -> None:
        self.model, self.device = model, model.device
        self._takes = inspect.signature(model.forward).parameters
        self._cache_name = next((name for name in ALL_CACHE_NAMES if name in self._takes), None)

    def new_cache(self) -> Any:
        """None if the model makes its own."""
        if not self.model._supports_default_dynamic_cache():
            return None
        cache = DynamicCache(config=self.model.config.get_text_config(decoder=True))
        for layer in cache.layers:
            if type(layer) is DynamicSlidingWindowLayer:
                layer.record_past = True  # or a long chunk would be cut before it is paged
        return cache

    def whole(self, tokens: Sequence[int] | Tensor, outputs: int) -> Tensor:
        """The logits of the last tokens of a text, with no cache."""
        return self._call(tokens, outputs, use_cache=False)[0]

    def resumed(
        self, tokens: Sequence[int], position: int, outputs: int, cache: Any
    ) -> tuple[Tensor, Any]:
        if self._cache_name is None:
            raise TypeError("it takes no cache")
        arguments = {self._cache_name: cache, "use_cache": True}
        if "position_ids" in self._takes:
            positions = torch.arange(position, position + len(tokens), device=self.device)
            arguments["position_ids"] = positions[None]
        logits, result = self._call(tokens, outputs, **arguments)
        return logits, next((result[name] for name in ALL_CACHE_NAMES if name in result), cache)

    def _call(
        self, tokens: Sequence[int] | Tensor, outputs: int, **arguments: Any
    ) -> tuple[Tensor, Any]:
        if "logits_to_keep" in self._takes:
            arguments["logits_to_keep"] = max(outputs, 1)  # zero would mean all
        ids = torch.as_tensor(tokens, dtype=torch.long, device=self.device)[None]
        result = self.model(input_ids=ids, return_dict=True, **arguments)
        logits = result.logits[0]
        return logits[len(logits) - outputs :].float(), result


@dataclass(frozen=True)
class Paged:
    """One layer's keys, or its values, as some columns of each token's row in the pool."""

    layer: int
    name: str
    heads: int
    columns: slice


@dataclass(frozen=True)
class Layout:
    resumption: Resumption
    dtype: torch.dtype = torch.int32
    width: int = 1  # of a token's row, which without a cache is its id
    paged: tuple[Paged, ...] = ()
    state_bytes: int = 0  # of the rest of the cache, if that cannot be made anew
    state_bytes_per_token: float = 0.0

    @classmethod
    def measured(cls, forward: Forward) -> Self:
        sizes = []
        for length in (_PROBE_TOKENS, 2 * _PROBE_TOKENS):
            _, cache = forward.resumed([0] * length, 0, 0, forward.new_cache())
            paged, width = list[Paged](), 0
            for index, layer in _pageable(cache, length, forward.model.dtype):
                for name in ("keys", "values"):
                    _, heads, _, size = getattr(layer, name).shape
                    paged.append(Paged(index, name, heads, slice(width, width + heads * size)))
                    width += heads * size
                    setattr(layer, name, None)
            sizes.append(_tensor_bytes(cache, set()))
        is_stateless = type(cache) is DynamicCache and all(
            type(layer) in _STATELESS and layer.keys is None for layer in cache.layers
        )
        state_bytes = 0 if is_stateless else max(sizes[0], 1)
        growth = max(sizes[1] - sizes[0], 0) / _PROBE_TOKENS
        return cls("chunks", forward.model.dtype, width, tuple(paged), state_bytes, growth)


def _pageable(cache: Any, length: int, dtype: torch.dtype) -> Iterator[tuple[int, Any]]:
    for index, layer in enumerate(cache.layers if type(cache) is DynamicCache else ()):
        if type(layer) in _PAGED and all(
            each is not None and each.dtype == dtype and each.ndim == 4 and each.shape[2] == length
            for each in (layer.keys, layer.values)
        ):
            yield index, layer


def _tensor_bytes(thing: Any, seen: set[int]) -> int:
    if id(thing) in seen:
        return 0
    seen.add(id(thing))
    if isinstance(thing, Tensor):
        return thing.nbytes
    parts = getattr(thing, "__dict__", thing)
    if isinstance(parts, dict):
        parts = list(parts.values())
    return sum(_tensor_bytes(part, seen) for part in parts) if type(parts) in (list, tuple) else 0
