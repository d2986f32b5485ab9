"""A folder of safetensors files. Shapes are checked at once, and tensors read when asked for."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from hearth_kernels.ops import Weight
from inference.options import ModelError

if TYPE_CHECKING:
    from torch import Tensor

_FLOATS = {"F32", "F16", "BF16"}
_WITHIN_VISION_MODEL = "model.text_model."  # its decoder is read as if it stood alone


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._tensors: dict[str, tuple[Path, tuple[int, ...], str]] = {}
        self._stored_as: dict[str, str] = {}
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
        """The tensors of these names and shapes, stacked into one."""
        for name, shape in parts.items():
            if name not in self._tensors:
                raise ModelError(f"The weights in {self.folder} lack {name}.")
            _, found, dtype = self._tensors[name]
            if found != shape or dtype not in _FLOATS:
                raise ModelError(
                    f"In {self.folder}, {name} is {dtype} {list(found)}, "
                    f"but config.json calls for floating point {list(shape)}."
                )
        names, shapes = list(parts), list(parts.values())
        stacked = (sum(shape[0] for shape in shapes), *shapes[0][1:])
        return Weight("+".join(names), stacked, lambda: self._read(names))

    def _read(self, names: list[str]) -> "Tensor":
        import torch

        tensors = []
        for name in names:
            # Read, not mapped: pages of a mapping would stay resident after the tensor is packed.
            with safe_open(self._tensors[name][0], framework="pt", backend="pread") as file:
                tensors.append(file.get_tensor(self._stored_as[name]))
            if not all(bound.isfinite() for bound in tensors[-1].aminmax()):
                raise ModelError(f"In {self.folder}, {name} holds values that are not numbers.")
        return torch.cat(tensors) if len(tensors) > 1 else tensors[0]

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
