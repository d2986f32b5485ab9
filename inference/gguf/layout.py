"""A file's tensors under their published names, with the converter's changes undone."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hearth_kernels.weights import Quantized, Weight, as_floats, join
from inference.gguf.index import Index
from inference.gguf.names import link_name
from inference.gguf.stored import Order, Stored
from inference.gguf.tensor_names import (
    IGNORED,
    OLLAMA_NAMES,
    OUTSIDE_LAYERS,
    expert_names,
    layer_names,
)
from inference.options import ModelError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# Their queries and keys were reordered so that RoPE turns neighbouring dimensions.
_PAIRED_ROPE = ("llama", "mistral3", "smollm3", "granite", "granitemoe", "granitehybrid")
_NORMS_PLUS_ONE = ("gemma3", "qwen35", "qwen35moe")
_IN_LAYER = re.compile(r"blk\.(\d+)\.(.+)")


@dataclass(frozen=True)
class GgufTensor:
    """It stands in for a safetensors tensor. A stack of experts has `expert`, others `weight`."""

    name: str
    shape: tuple[int, ...]
    weight: Weight | None = None
    expert: Callable[[int], Weight] | None = None  # always outputs first
    transposed: bool = False  # the experts were published inputs first
    dtype: str = "F32"

    def read(self, ranges: Sequence[range] = ()) -> "Tensor":
        import torch

        ranges = [*ranges, *map(range, self.shape[len(ranges) :])]
        if self.weight:
            return as_floats(self.weight.source(ranges, "cpu")).float()
        assert self.expert
        inner = ranges[1:][:: -1 if self.transposed else 1]
        experts = [as_floats(self.expert(n).source(inner, "cpu")).float() for n in ranges[0]]
        return torch.stack([each.T for each in experts] if self.transposed else experts)


def published_tensors(folder: Path) -> list[GgufTensor]:
    try:
        index, config = Index.read(folder), json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{folder} is damaged. Delete it, and it is made again.") from error
    return lay_out(index, config, folder)


def lay_out(index: Index, config: dict[str, Any], folder: Path) -> list[GgufTensor]:
    """Refuses a file with a tensor that has no place, as the model would run wrongly without it."""
    tensors, layers = [], [dict[str, Stored]() for _ in range(config["num_hidden_layers"])]
    try:
        for name, entry in index.tensors.items():
            stored = Stored(name, entry, folder / link_name(entry.part))
            if IGNORED.fullmatch(name):
                continue
            if name in OUTSIDE_LAYERS:
                tensors.append(_plain(stored.weight(OUTSIDE_LAYERS[name]), index))
            elif not (match := _IN_LAYER.fullmatch(name)):
                raise _unplaced(index, name)
            elif int(match[1]) < len(layers):  # any others predict further tokens
                layers[int(match[1])][OLLAMA_NAMES.get(match[2], match[2])] = stored
        for number, layer in enumerate(layers):
            tensors += _Layer(index, config, number, layer).tensors()
    except (ValueError, IndexError, TypeError, ZeroDivisionError) as error:
        raise ModelError(f"{index.name} is damaged: {error}. Download it again.") from error
    return tensors


class _Layer:
    def __init__(
        self, index: Index, config: dict[str, Any], number: int, stored: dict[str, Stored]
    ) -> None:
        self._index, self._config, self._left = index, config, stored
        self._prefix = f"model.layers.{number}"
        self._is_recurrent = "ssm_a" in stored and "linear_num_key_heads" in config

    def tensors(self) -> Iterator[GgufTensor]:
        if self._is_recurrent:
            values = self._config["linear_num_value_heads"]
            width = values * self._config["linear_value_head_dim"]
            if not (out := self._left.get("ssm_out.weight")) or out.shape[-1] != width:
                raise ValueError("a layer has no ssm_out.weight of the width that it states")
            self._split("ssm_beta_alpha", "ssm_beta", "ssm_alpha", values)
            self._split("attn_qkv_gate", "attn_qkv", "attn_gate", width)
        elif self._index.architecture != "phi3":
            self._split_qkv()
        yield from self._experts()
        names = layer_names(self._config["model_type"], recurrent=self._is_recurrent)
        for key, stored in self._left.items():
            module, _, kind = key.rpartition(".")
            if key in names:
                name = names[key]
            elif module in names and kind in ("weight", "bias"):
                name = f"{names[module]}.{kind}"
            else:
                raise _unplaced(self._index, stored.name)
            weight = self._restored(stored, f"{self._prefix}.{name}", module or key)
            yield _plain(weight, self._index)

    def _restored(self, stored: Stored, name: str, module: str) -> Weight:
        if module in ("attn_q", "attn_k") and self._index.architecture in _PAIRED_ROPE:
            pairs = np.arange(stored.shape[0]).reshape(-1, self._config["head_dim"] // 2, 2)
            return stored.weight(name, pairs.swapaxes(1, 2).ravel())
        if module == "ffn_gate_inp_shexp":
            return stored.reshaped(1, stored.shape[-1]).weight(name)
        if not self._is_recurrent:
            return stored.weight(name)
        values = self._value_order(self._config["linear_value_head_dim"])
        before = stored.shape[0] - len(values)  # the queries' and keys' channels
        match module:
            case "attn_qkv" | "attn_gate" | "ssm_conv1d":
                if module == "ssm_conv1d":
                    stored = stored.reshaped(stored.shape[0], 1, stored.shape[-1])
                return stored.weight(name, np.concatenate([np.arange(before), before + values]))
            case "ssm_alpha" | "ssm_beta" | "ssm_dt":
                return stored.weight(name, self._value_order(1))
            case "ssm_a":
                rates = stored.weight(name, self._value_order(1))
                return replace(rates.mapped("log", lambda each: (-each).log()), name=name)
            case "ssm_out":
                return stored.weight(name, columns=values)
        return stored.weight(name)

    def _value_order(self, size: int) -> Order:
        """llama.cpp has each key head's first value head, then each one's second."""
        keys, values = (self._config[f"linear_num_{kind}_heads"] for kind in ("key", "value"))
        order = np.arange(values * size)
        tiled = order.reshape(-1, keys, size).swapaxes(0, 1).ravel()
        return tiled if self._index.tiled_heads else order

    def _split(self, both: str, first: str, second: str, second_rows: int) -> None:
        if joined := self._left.pop(f"{both}.weight", None):
            edge = joined.shape[0] - second_rows
            self._left[f"{first}.weight"] = joined.rows(0, edge)
            self._left[f"{second}.weight"] = joined.rows(edge, joined.shape[0])

    def _split_qkv(self) -> None:
        for kind in ("weight", "bias"):
            if f"attn_qkv.{kind}" not in self._left or "attn_output.weight" not in self._left:
                continue
            joined = self._left.pop(f"attn_qkv.{kind}")
            has_gates = self._index.architecture.startswith("qwen35")
            keys = self._left["attn_output.weight"].shape[1] * (1 + has_gates)
            edges = (0, keys, (keys + joined.shape[0]) // 2, joined.shape[0])
            for part, start, stop in zip("qkv", edges, edges[1:], strict=False):
                self._left[f"attn_{part}.{kind}"] = joined.rows(start, stop)

    def _experts(self) -> Iterator[GgufTensor]:
        model_type = self._config["model_type"]
        if model_type == "mixtral":
            for part, own in (("gate", "w1"), ("down", "w2"), ("up", "w3")):
                stacks = self._take(f"ffn_{part}_exps.weight")
                for number in range(stacks[0].shape[0] if stacks else 0):
                    name = f"{self._prefix}.block_sparse_moe.experts.{number}.{own}.weight"
                    yield _plain(stacks[0].expert(number).weight(name), self._index)
            return
        if shared := self._take_shared():
            name = f"{self._prefix}.shared_mlp.input_linear.weight"
            parts = [stored.weight(f"{name}.{n}") for n, stored in enumerate(shared)]
            yield _plain(replace(Weight.stacked(parts), name=name), self._index)
        is_interleaved = model_type == "gpt_oss"
        for kind in ("weight", "bias") if is_interleaved else ("weight",):
            both = self._take(f"ffn_gate_exps.{kind}", f"ffn_up_exps.{kind}")
            if not both and not is_interleaved:
                both = self._take("ffn_gate_up_exps.weight")
            down = self._take(f"ffn_down_exps.{kind}")
            for name, stacks in zip(expert_names(model_type, kind), (both, down), strict=True):
                if stacks:
                    yield _stack_of_experts(f"{self._prefix}.{name}", stacks, is_interleaved)

    def _take_shared(self) -> list[Stored]:
        is_granite = self._config["model_type"] == "granitemoeshared"
        return self._take("ffn_gate_shexp.weight", "ffn_up_shexp.weight") if is_granite else []

    def _take(self, *keys: str) -> list[Stored]:
        """All of them, or none."""
        return [self._left.pop(key) for key in keys] if set(keys) <= set(self._left) else []


def _plain(weight: Weight, index: Index) -> GgufTensor:
    name = weight.name
    is_shifted = name.endswith("norm.weight") and not name.endswith("linear_attn.norm.weight")
    if is_shifted and index.architecture in _NORMS_PLUS_ONE:
        weight = replace(weight.mapped("less 1", lambda values: values - 1), name=name)
    return GgufTensor(name, weight.shape, weight)


def _stack_of_experts(name: str, stacks: Sequence[Stored], is_interleaved: bool) -> GgufTensor:
    """From one stack, or from the gates' and the ups'."""
    if len({stack.shape for stack in stacks}) > 1:
        raise ValueError(f"{stacks[0].name} has a shape that does not fit the others")

    def expert(number: int) -> Weight:
        parts = [stack.expert(number).weight(stack.name) for stack in stacks]
        whole = replace(Weight.stacked(parts), name=f"{name}.{number}")
        if is_interleaved and len(parts) == 2:
            return Weight(whole.name, whole.shape, partial(_in_turns, parts))
        return whole

    total, rows, *rest = stacks[0].shape
    shape = (len(stacks) * rows, *rest)[:: -1 if is_interleaved else 1]
    return GgufTensor(
        name, (total, *shape), expert=expert, transposed=is_interleaved and bool(rest)
    )


def _in_turns(
    parts: Sequence[Weight], ranges: Sequence[range], device: "torch.device | str"
) -> "Tensor | Quantized":
    """A row of the first, then one of the second."""
    pairs = range(ranges[0].start // 2, (ranges[0].stop + 1) // 2)
    both = join([part.source([pairs, *ranges[1:]], device) for part in parts])
    return both[[row // 2 - pairs.start + row % 2 * len(pairs) for row in ranges[0]]]


def _unplaced(index: Index, tensor: str) -> ModelError:
    return ModelError(
        f"{index.name} has the tensor {tensor}, which Hearth's {index.architecture} has no place "
        "for. Use the model's safetensors instead."
    )
