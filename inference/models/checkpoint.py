"""A model's tensors, by its language model's names. Shapes are checked at once."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Protocol

from hearth_kernels.weights import Quantized, Weight
from inference.gguf.layout import GgufTensor, published_tensors
from inference.gguf.names import INDEX, is_gguf_folder
from inference.models.config import QuantizationConfig
from inference.models.quantized import MXFP4_GROUP, StoredMatrix, from_mxfp4
from inference.models.storage import FLOATS, StoredTensor, tensors_in, weight_files
from inference.options import ModelError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_QUANTIZED_TYPES = {"weight": ("F8_E4M3",)} | dict.fromkeys(
    ("scales", "weight_scale", "weight_scale_inv"), FLOATS
)  # the other tensors of a quantized matrix are I32
# A vision-language model's decoder is read as if it stood alone.
_WITHIN_VISION_MODEL = re.compile(r"^language_model\.|(?<=^model\.)(language_model|text_model)\.")


class Tensors(Protocol):
    """What a family is wired from."""

    def __contains__(self, name: str) -> bool: ...

    def weight(self, parts: Mapping[str, tuple[int, ...]]) -> Weight:
        """The floating-point tensors of these names and shapes, stacked into one."""

    def matrix(self, prefix: str, outputs: int, inputs: int) -> Weight:
        """A linear layer's weight, which may be quantized."""

    def expert(
        self, name: str, index: int, shape: tuple[int, ...], *, transposed: bool = False
    ) -> Weight:
        """One slice of [experts, outputs, ...]. If `transposed`, floats are stored inputs first."""


class PlannedTensors:
    """Whatever is asked for, with no values, to learn a model's size before it is fetched."""

    def __contains__(self, name: str) -> bool:
        return False

    def weight(self, parts: Mapping[str, tuple[int, ...]]) -> Weight:
        return Weight.stacked([Weight(name, shape, _absent) for name, shape in parts.items()])

    def matrix(self, prefix: str, outputs: int, inputs: int) -> Weight:
        return Weight(prefix, (outputs, inputs), _absent)

    def expert(
        self, name: str, index: int, shape: tuple[int, ...], *, transposed: bool = False
    ) -> Weight:
        return Weight(name, shape[1:], _absent)


class Safetensors:
    """`place` is where they are, for errors. Nothing is read until a weight's values are."""

    def __init__(
        self,
        tensors: Iterable[StoredTensor | GgufTensor],
        quantization: QuantizationConfig | None,
        place: str,
    ) -> None:
        self._quantization, self._place = quantization, place
        self.stored = {_WITHIN_VISION_MODEL.sub("", each.name): each for each in tensors}

    def __contains__(self, name: str) -> bool:
        return name in self.stored

    def weight(self, parts: Mapping[str, tuple[int, ...]]) -> Weight:
        for name, shape in parts.items():
            self._expect(name, shape, FLOATS)
        return Weight.stacked([self._whole(name) for name in parts])

    def matrix(self, prefix: str, outputs: int, inputs: int) -> Weight:
        def shape_of(part: str) -> tuple[int, ...] | None:
            name = f"{prefix}.{part}"
            return self.stored[name].shape if name in self else None

        def read(part: str) -> "Tensor":
            return self._read(f"{prefix}.{part}")

        config = self._quantization
        stored = StoredMatrix(config, outputs, inputs, shape_of, read) if config else None
        if stored is None or stored.layout is None:
            return self.weight({f"{prefix}.weight": (outputs, inputs)})
        for part, shape in stored.expected_shapes().items():
            self._expect(f"{prefix}.{part}", shape, _QUANTIZED_TYPES.get(part, ("I32",)))

        def source(ranges: Sequence[range], device: "torch.device | str") -> Quantized:
            try:
                return stored.load(device).part(*ranges)
            except ValueError as error:
                raise ModelError(f"In {self._place}, {prefix} is damaged: {error}.") from error

        return Weight(f"{prefix}.weight", (outputs, inputs), source)

    def expert(
        self, name: str, index: int, shape: tuple[int, ...], *, transposed: bool = False
    ) -> Weight:
        if f"{name}_blocks" in self:
            return self._mxfp4(name, index, shape)
        order = -1 if transposed else 1
        self._expect(name, (shape[0], *shape[1:][::order]), FLOATS)
        if isinstance(found := self.stored[name], GgufTensor) and found.expert:
            return found.expert(index)

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor":
            part = self._read(name, [range(index, index + 1), *ranges[::order]], device)[0]
            return part.T.contiguous() if transposed else part

        return Weight(f"{name}.{index}", shape[1:], source)

    def _whole(self, name: str) -> Weight:
        if isinstance(found := self.stored[name], GgufTensor) and found.weight:
            return found.weight
        return Weight(name, found.shape, partial(self._read, name))

    def _mxfp4(self, name: str, index: int, shape: tuple[int, ...]) -> Weight:
        groups = (*shape[:2], shape[2] // MXFP4_GROUP)
        self._expect(f"{name}_blocks", (*groups, MXFP4_GROUP // 2), ("U8",))
        self._expect(f"{name}_scales", groups, ("U8",))

        def source(ranges: Sequence[range], device: "torch.device | str") -> Quantized:
            blocks, exponents = (
                self._read(f"{name}_{part}", [range(index, index + 1), ranges[0]], device)[0]
                for part in ("blocks", "scales")
            )
            try:
                return from_mxfp4(blocks, exponents).part(range(len(blocks)), ranges[1])
            except ValueError as error:
                raise ModelError(f"In {self._place}, {name} is damaged: {error}.") from error

        return Weight(f"{name}.{index}", shape[1:], source)

    def _expect(self, name: str, shape: tuple[int, ...], dtypes: Collection[str]) -> None:
        if name not in self.stored:
            raise ModelError(f"The weights in {self._place} lack {name}.")
        found = self.stored[name]
        if found.shape != shape or found.dtype not in dtypes:
            raise ModelError(
                f"In {self._place}, {name} is {found.dtype} {list(found.shape)}, "
                f"but config.json calls for {' or '.join(dtypes)} {list(shape)}."
            )

    def _read(
        self, name: str, ranges: Sequence[range] = (), device: "torch.device | str" = "cpu"
    ) -> "Tensor":
        return self.stored[name].read(ranges).to(device)


class Checkpoint(Safetensors):
    """Those of a folder."""

    def __init__(self, folder: Path, quantization: QuantizationConfig | None = None) -> None:
        self.folder = folder.resolve()
        tensors: Sequence[StoredTensor | GgufTensor]
        if is_gguf_folder(self.folder):
            files = [self.folder / INDEX, *sorted(self.folder.glob("*.gguf"))]
            tensors = published_tensors(self.folder)
        else:
            files = weight_files(self.folder)
            tensors = [tensor for path in files for tensor in tensors_in(path)]
        super().__init__(tensors, quantization, str(self.folder))
        stats = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        self.fingerprint = _digest(f"{stats}{(folder / 'config.json').read_bytes()!r}")

    @property
    def name(self) -> str:
        # A folder in the hub's cache is models--OWNER--NAME/snapshots/REVISION.
        from_hub = self.folder.parent.name == "snapshots"
        title = (self.folder.parents[1] if from_hub else self.folder).name.removeprefix("models--")
        return f"{re.sub(r'[^A-Za-z0-9.]+', '-', title)[:80]}-{_digest(str(self.folder))[:8]}"


def _absent(*_: object) -> NoReturn:
    raise LookupError("A planned tensor has no values.")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
