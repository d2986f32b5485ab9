"""A folder of safetensors files. Shapes are checked at once, and tensors read when asked for."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from hearth_kernels.weights import Quantized, Weight
from inference.models.config import QuantizationConfig
from inference.models.quantized import StoredMatrix
from inference.options import ModelError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_FLOATS = ("BF16", "F16", "F32")
_QUANTIZED_TYPES = {"weight": ("F8_E4M3",)} | dict.fromkeys(
    ("scales", "weight_scale", "weight_scale_inv"), _FLOATS
)  # the other tensors of a quantized matrix are I32
_WITHIN_VISION_MODEL = "model.text_model."  # its decoder is read as if it stood alone


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._tensors: dict[str, tuple[Path, tuple[int, ...], str]] = {}
        self._stored_as: dict[str, str] = {}
        # Each file stays open, as opening one parses its list of tensors, and a quantized mixture
        # of experts has tens of thousands. It is read, not mapped: pages of a mapping would stay
        # resident after the tensor is packed.
        self._open = cache(partial(safe_open, framework="pt", backend="pread"))
        files = self._files()
        for path in files:
            try:
                with safe_open(path, framework="numpy") as file:
                    for name in file.keys():  # noqa: SIM118
                        tensor = file.get_slice(name)
                        known_as = name.replace(_WITHIN_VISION_MODEL, "model.")
                        self._stored_as[known_as], shape = name, tuple(tensor.get_shape())
                        self._tensors[known_as] = (path, shape, tensor.get_dtype())
            except (SafetensorError, OSError) as error:
                raise ModelError(f"{path} is damaged ({error}). Download it again.") from error
        stats = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        self.fingerprint = _digest(f"{stats}{(folder / 'config.json').read_bytes()!r}")

    @property
    def name(self) -> str:
        # A folder in the hub's cache is models--OWNER--NAME/snapshots/REVISION.
        from_hub = self.folder.parent.name == "snapshots"
        title = (self.folder.parents[1] if from_hub else self.folder).name.removeprefix("models--")
        return f"{re.sub(r'[^A-Za-z0-9.]+', '-', title)[:80]}-{_digest(str(self.folder))[:8]}"

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def weight(self, parts: Mapping[str, tuple[int, ...]]) -> Weight:
        """The floating-point tensors of these names and shapes, stacked into one."""
        for name, shape in parts.items():
            self._expect(name, shape, _FLOATS)
        return Weight.stacked(
            [Weight(name, shape, partial(self._read, name)) for name, shape in parts.items()]
        )

    def matrix(
        self, prefix: str, outputs: int, inputs: int, config: QuantizationConfig | None
    ) -> Weight:
        """A linear layer's weight, which may be quantized."""

        def shape_of(part: str) -> tuple[int, ...] | None:
            name = f"{prefix}.{part}"
            return self._tensors[name][1] if name in self else None

        def read(part: str) -> "Tensor":
            return self._read(f"{prefix}.{part}")

        stored = StoredMatrix(config, outputs, inputs, shape_of, read) if config else None
        if stored is None or stored.layout is None:
            return self.weight({f"{prefix}.weight": (outputs, inputs)})
        for part, shape in stored.expected_shapes().items():
            self._expect(f"{prefix}.{part}", shape, _QUANTIZED_TYPES.get(part, ("I32",)))

        def source(ranges: Sequence[range], device: "torch.device | str") -> Quantized:
            try:
                return stored.load(device).part(*ranges)
            except ValueError as error:
                raise ModelError(f"In {self.folder}, {prefix} is damaged: {error}.") from error

        return Weight(f"{prefix}.weight", (outputs, inputs), source)

    def _expect(self, name: str, shape: tuple[int, ...], dtypes: Collection[str]) -> None:
        if name not in self._tensors:
            raise ModelError(f"The weights in {self.folder} lack {name}.")
        _, found, dtype = self._tensors[name]
        if found != shape or dtype not in dtypes:
            raise ModelError(
                f"In {self.folder}, {name} is {dtype} {list(found)}, "
                f"but config.json calls for {' or '.join(dtypes)} {list(shape)}."
            )

    def _read(
        self, name: str, ranges: Sequence[range] = (), device: "torch.device | str" = "cpu"
    ) -> "Tensor":
        path, shape, dtype = self._tensors[name]
        file = self._open(path)
        if not ranges or tuple(map(len, ranges)) == shape:
            tensor: Tensor = file.get_tensor(self._stored_as[name])
        else:
            part = tuple(slice(each.start, each.stop) for each in ranges)
            tensor = file.get_slice(self._stored_as[name])[part].clone()
        if dtype in _FLOATS and not all(bound.isfinite() for bound in tensor.aminmax()):
            raise ModelError(f"In {self.folder}, {name} holds values that are not numbers.")
        return tensor.to(device)

    def _files(self) -> list[Path]:
        index = self.folder / "model.safetensors.index.json"
        try:
            shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{index} is damaged. Download it again.") from error
        files = [self.folder / name for name in sorted(set(shards) or {"model.safetensors"})]
        for path in files:
            if not path.is_file():
                raise ModelError(f"{path} is missing. The engine reads only safetensors weights.")
        return files


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
