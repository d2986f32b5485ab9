"""Draws a whole step's tokens on the GPU. Only the tokens and their scores come back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hearth_kernels.gpu import plain
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.ops import Draw, Drawn, Filters, Logits
from hearth_kernels.reference import COLDEST

_ROWS_AT_ONCE = 64  # sorting a row takes some forty bytes for each token


class GpuLogits:
    def __init__(self, tensor: Tensor, kernels: Kernels, gpu: Gpu) -> None:
        self.tensor, self._kernels, self._gpu = tensor, kernels, gpu

    def __len__(self) -> int:
        return len(self.tensor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Logits:
        return self.tensor.to("cpu", torch.float32, copy=True).numpy()

    def draw(self, draws: Sequence[Draw]) -> list[Drawn]:
        if not draws:
            return []
        with self._gpu.active():
            table = self.tabulate(draws).tolist()
        return [_drawn(draw, line) for draw, line in zip(draws, table, strict=True)]

    def tabulate(self, draws: Sequence[Draw]) -> Tensor:
        """A line for each: its token, and if any are scored, its logprob and the alternatives."""
        asked = [draw.alternatives for draw in draws if draw.alternatives is not None]
        lines = []
        for start in range(0, len(draws), _ROWS_AT_ONCE):
            some = draws[start : start + _ROWS_AT_ONCE]
            logits = self.tensor.index_select(0, self._upload([draw.row for draw in some])).float()
            logprobs = logits.log_softmax(1) if asked else None
            tokens = self._choose(self._adjust(logits, some), some)[:, None]
            columns = [tokens]
            if logprobs is not None:
                best = logprobs.topk(min(max(asked), logits.shape[1]))
                columns += [logprobs.gather(1, tokens), best.indices, best.values]
            lines.append(torch.cat([column.double() for column in columns], dim=1))
        return torch.cat(lines)

    def _adjust(self, logits: Tensor, draws: Sequence[Draw]) -> Tensor:
        """Penalties, biases and grammars, in place."""
        flat, size = logits.view(-1), logits.shape[1]
        if repeated := [
            (i * size, *draw.repeated) for i, draw in enumerate(draws) if draw.repeated
        ]:
            places = self._upload(np.concatenate([start + ids for start, ids, _ in repeated]))
            by = self._floats(np.concatenate([np.full(len(ids), by) for _, ids, by in repeated]))
            values = flat.index_select(0, places)
            flat.index_copy_(0, places, torch.where(values > 0, values / by, values * by))
        if offsets := [(i * size, *draw.offsets) for i, draw in enumerate(draws) if draw.offsets]:
            places = self._upload(np.concatenate([start + ids for start, ids, _ in offsets]))
            flat.index_add_(0, places, self._floats(np.concatenate([by for *_, by in offsets])))
        if masks := {i: draw.allowed for i, draw in enumerate(draws) if draw.allowed is not None}:
            rows, words = self._upload(list(masks)), self._upload(np.stack(list(masks.values())))
            shifts = torch.arange(32, dtype=torch.int32, device=logits.device)
            banned = ((words[..., None] >> shifts) & 1 == 0).flatten(1)[:, :size]
            logits.index_copy_(
                0, rows, logits.index_select(0, rows).masked_fill_(banned, -math.inf)
            )
        return logits

    def _choose(self, logits: Tensor, draws: Sequence[Draw]) -> Tensor:
        peaks, tokens = logits.max(1)
        if warm := {i: d for i, d in enumerate(draws) if d.filters.temperature >= COLDEST}:
            rows, filters = self._upload(list(warm)), [draw.filters for draw in warm.values()]
            logits = (logits - peaks[:, None]).index_select(0, rows)
            temperatures = self._floats([each.temperature for each in filters])
            floors = self._floors(logits, temperatures, filters)
            keys = self._upload([(draw.key & 0xFFFFFFFF, draw.key >> 32) for draw in warm.values()])
            tokens.index_copy_(
                0, rows, self._kernels(plain.race)(logits, floors, temperatures, keys)
            )
        if given := {i: draw.token for i, draw in enumerate(draws) if draw.token is not None}:
            tokens.index_copy_(0, self._upload(list(given)), self._upload(list(given.values())))
        return tokens

    def _floors(self, logits: Tensor, temperatures: Tensor, filters: Sequence[Filters]) -> Tensor:
        """The lowest logit that each row's filters keep."""
        floors = temperatures * self._floats([each.min_p for each in filters]).log()
        if not any(each.top_k or each.top_p < 1 for each in filters):
            return floors
        size = logits.shape[1]
        ranked = logits.sort(descending=True).values
        counts = self._upload([min(each.top_k or size, size) for each in filters])
        by_count = ranked.gather(1, counts[:, None] - 1)
        weights = (ranked / temperatures[:, None]).exp_().masked_fill_(ranked < by_count, 0)
        mass = weights.cumsum(1)
        shares = self._floats([each.top_p if each.top_p < 1 else math.inf for each in filters])
        kept = (mass - weights < shares[:, None] * mass[:, -1:]).sum(1, keepdim=True)
        by_mass = ranked.gather(1, kept.clamp_min(1) - 1)
        return floors.maximum(by_count.maximum(by_mass).flatten())

    def _upload(self, values: ArrayLike) -> Tensor:
        return torch.from_numpy(np.asarray(values)).to(self._gpu.device, non_blocking=True)

    def _floats(self, values: ArrayLike) -> Tensor:
        return self._upload(np.asarray(values, np.float32))


def _drawn(draw: Draw, line: list[float]) -> Drawn:
    if draw.alternatives is None:
        return Drawn(int(line[0]))
    count = len(line) // 2 - 1
    pairs = zip(map(int, line[2 : 2 + count]), line[2 + count :], strict=True)
    ranked = sorted(pairs, key=lambda pair: (-pair[1], pair[0]))
    return Drawn(int(line[0]), line[1], tuple(ranked[: draw.alternatives]))


def check_sampling(size: int, kernels: Kernels, gpu: Gpu) -> None:
    """Gives the sampling kernel something to be checked on."""
    logits = torch.from_numpy(np.random.default_rng(0).normal(0, 3, (4, size)).astype(np.float32))
    filters = [Filters(), Filters(0.7, top_k=40), Filters(1.5, top_p=0.9), Filters(min_p=0.01)]
    draws = [Draw(row, each, 0x9E3779B97F4A7C15 >> row) for row, each in enumerate(filters)]
    GpuLogits(logits.to(gpu.device), kernels, gpu).tabulate(draws)
