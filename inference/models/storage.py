"""A folder's safetensors files, read as far as asked.

The library reads a whole tensor for any slice of it, unless it maps the file, and a mapping's
pages stay resident. One tensor can hold all of a layer's experts, so we read by its offsets.
"""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from inference.options import ModelError

if TYPE_CHECKING:
    from torch import Tensor

FLOATS = ("BF16", "F16", "F32")
_TORCH_TYPES = {
    "BF16": "bfloat16",
    "F16": "float16",
    "F32": "float32",
    "F8_E4M3": "float8_e4m3fn",
    "I32": "int32",
    "U8": "uint8",
}


class StoredTensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    path: Path
    offset: int

    def read(self, ranges: Sequence[range] = ()) -> "Tensor":
        import torch

        dtype = getattr(torch, _TORCH_TYPES[self.dtype])
        rows = ranges[0] if ranges else range(self.shape[0] if self.shape else 1)
        step = math.prod(self.shape[1:]) * dtype.itemsize
        data = np.fromfile(
            self.path, np.uint8, len(rows) * step, offset=self.offset + rows[0] * step
        )
        if len(data) != len(rows) * step:
            raise ModelError(f"{self.path} has been cut short. Download it again.")
        tensor = torch.from_numpy(data).view(dtype)
        tensor = tensor.view(len(rows), *self.shape[1:]) if self.shape else tensor[0]
        if ranges[1:]:
            tensor = tensor[:, *(slice(each.start, each.stop) for each in ranges[1:])].contiguous()
        if self.name.endswith((".input_min", ".input_max", ".output_min", ".output_max")):
            return tensor  # a clipped layer's limit may be infinite
        if self.dtype in FLOATS and not all(bound.isfinite() for bound in tensor.aminmax()):
            raise ModelError(f"In {self.path}, {self.name} holds values that are not numbers.")
        return tensor


def weight_files(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    try:
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
        files = [folder / name for name in sorted(set(shards) or {"model.safetensors"})]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{index} is damaged. Download it again.") from error
    for path in files:
        if not path.is_file():
            raise ModelError(f"{path} is missing. The engine reads only safetensors weights.")
    return files


def tensors_in(path: Path) -> list[StoredTensor]:
    try:
        with safe_open(path, framework="numpy"), path.open("rb") as file:  # the first checks it
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            return listed_in(header, path, file.tell())
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} is damaged ({error}). Download it again.") from error


def listed_in(header: Mapping[str, Any], path: Path, start: int) -> list[StoredTensor]:
    return [
        StoredTensor(
            name, tuple(each["shape"]), each["dtype"], path, start + each["data_offsets"][0]
        )
        for name, each in header.items()
        if name != "__metadata__"
    ]
