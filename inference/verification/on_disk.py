"""Gives transformers' modules weights that stay on disk, and are read each time they are used.

A table is read by the row, a matrix in slices, and a layer of experts by the expert.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers.core_model_loading import (
    WeightConverter,
    WeightRenaming,
    dot_natural_key,
    rename_source_key,
)

from inference.options import ModelError
from inference.transformers_backend.skeleton import Model
from inference.transformers_backend.tensors import Source, TransformersTensors

Reader = Callable[[range | None], Tensor]  # of these rows, or of all

_SLICE_WEIGHTS = 1 << 23


def look_up(read: Reader, tokens: Tensor) -> Tensor:
    distinct, places = tokens.unique(return_inverse=True)
    return torch.cat([read(range(token, token + 1)) for token in distinct.tolist()])[places]


def multiply(x: Tensor, read: Reader, outputs: int, bias: Tensor | None) -> Tensor:
    result, step = x.new_empty(*x.shape[:-1], outputs), max(1, _SLICE_WEIGHTS // x.shape[-1])
    for start in range(0, outputs if x.numel() else 0, step):
        stop = min(start + step, outputs)
        result[..., start:stop] = F.linear(x, read(range(start, stop)))
    return result if bias is None else result + bias


class OnDisk(Tensor):
    read: Reader

    @staticmethod
    def __new__(cls: type[Self], shape: Sequence[int], read: Reader) -> Self:
        tensor: Self = Tensor._make_wrapper_subclass(cls, shape, dtype=torch.float32)
        tensor.read = lambda rows: read(rows).float()
        return tensor

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        match args:
            case (tokens, OnDisk() as table, *_) if func is F.embedding:
                return look_up(table.read, tokens)
            case (x, OnDisk() as matrix, bias) if func is F.linear:
                return multiply(x, matrix.read, len(matrix), bias)
            case (x, OnDisk() as matrix) if func is F.linear and not kwargs:
                return multiply(x, matrix.read, len(matrix), None)
            case (OnDisk() as stack, index) if func is Tensor.__getitem__:
                first, *rest = index if isinstance(index, tuple) else (index,)
                if isinstance(first, int) or getattr(first, "ndim", None) == 0:
                    row = int(first) % len(stack)
                    return stack.read(range(row, row + 1))[0, *rest]
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(OnDisk, lambda each: each.read(None), (args, kwargs or {}))
        return func(*args, **kwargs)


def attach(model: Model, tensors: TransformersTensors) -> None:
    """Replaces the weights of a model that is on the meta device."""
    model._move_missing_keys_from_meta_to_device(set(), None, None, None)
    model.initialize_weights()  # for the buffers that are computed, such as RoPE's
    expected, readers = model.state_dict(), _readers(model, tensors)
    for tied, original in model.all_tied_weights_keys.items():
        if original in readers:
            readers.setdefault(tied, readers[original])
    for name, empty in expected.items():
        path, _, attribute = name.rpartition(".")
        module, read = model.get_submodule(path), readers.get(name, partial(_absent, name))
        held = module._parameters if attribute in module._parameters else module._buffers
        held[attribute] = OnDisk(empty.shape, read)


def _readers(model: Model, tensors: TransformersTensors) -> dict[str, Reader]:
    """By the name of the parameter, as transformers' loader would assign them."""
    expected, prefix = model.state_dict(), model.base_model_prefix
    renamings = [each for each in tensors.conversions if isinstance(each, WeightRenaming)]
    converters = [each for each in tensors.conversions if isinstance(each, WeightConverter)]
    converter_of = {pattern: each for each in converters for pattern in each.source_patterns}
    readers: dict[str, Reader] = {}
    inputs: dict[str, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for stored in sorted(tensors.sources, key=dot_natural_key):
        name, pattern = rename_source_key(stored, renamings, converters, prefix, expected)
        if name not in expected and stored in expected:
            name, pattern = stored, None
        if name in expected and pattern is None:
            readers[name] = tensors.sources[stored].read
        elif name in expected:
            inputs[name][pattern].append(tensors.sources[stored])
    for name, sources in inputs.items():
        converter = converter_of[next(iter(sources))]
        first, *others = converter.target_patterns
        for target in (name, *(name.replace(first, other) for other in others)):
            readers[target] = _Converted(model, tensors, converter, sources, name, target).read
    return readers


class _Converted:
    """A parameter that transformers computes from stored tensors. It may yield others too."""

    def __init__(
        self,
        model: Model,
        tensors: TransformersTensors,
        converter: WeightConverter,
        sources: dict[str, list[Source]],
        first_target: str,
        target: str,
    ) -> None:
        self._model, self._tensors, self._converter = model, tensors, converter
        self._sources, self._first_target, self._target = sources, first_target, target
        shape = model.get_parameter_or_buffer(target).shape
        # Experts are converted each by itself, whether they are stored apart or in one tensor.
        self._by_expert = len(shape) == 3 and all(
            len(each) == shape[0] or (len(each) == 1 and each[0].shape[:1] == shape[:1])
            for each in sources.values()
        )
        # A table that has no scales still matches a quantizer's pattern, and passes unchanged.
        self._by_row = sum(map(len, sources.values())) == 1 and all(
            hasattr(operation, "hf_quantizer") for operation in converter.operations
        )

    def read(self, rows: range | None) -> Tensor:
        part = rows if self._by_expert or self._by_row else None
        converter = deepcopy(self._converter)
        for pattern, sources in self._sources.items():
            is_apart = part is not None and len(sources) > 1
            for source in sources[part.start : part.stop] if part and is_apart else sources:
                read = partial(source.read, None if is_apart else part)
                converter.add_tensor(self._first_target, pattern, pattern, read)
        model, quantizer = self._model, self._tensors.quantizer
        found = converter.convert(self._first_target, model, model.config, quantizer)[self._target]
        tensor: Tensor = found[0] if isinstance(found, list) else found
        return tensor if rows is None or part is not None else tensor[rows.start : rows.stop]


def _absent(name: str, _: range | None) -> Tensor:
    raise ModelError(f"transformers finds no {name} among the weights")
