"""What a GGUF file says about itself, checked. Only the start of the file need be at hand."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gguf import (
    GGML_QUANT_SIZES,
    GGMLQuantizationType,
    GGUFReader,
    GGUFValueType,
    ReaderField,
    dequantize,
)

from inference.gguf.index import Entry
from inference.options import ModelError

_LONGEST_HEADER = 256 << 20  # the largest vocabularies take a tenth of this
_MOST_ENTRIES = 1 << 16  # of metadata, or of tensors
_LENGTH = struct.Struct("<Q")
_ARRAY = struct.Struct("<IQ")
OTHER_FILES = "A Q4_K_M or Q8_0 file of it, or its safetensors, would work."


class NeedsMoreError(Exception):
    """The header goes on past the bytes at hand."""


class Part(NamedTuple):
    metadata: dict[str, Any]
    tensors: dict[str, Entry]


@dataclass(frozen=True)
class Header:
    """Of a whole model, which may be split over files."""

    title: str
    metadata: dict[str, Any]
    tensors: dict[str, Entry]

    @classmethod
    def joined(cls, title: str, parts: Sequence[Part]) -> "Header":
        metadata = parts[0].metadata
        if (count := metadata.get("split.count") or 1) != len(parts):
            raise ModelError(
                f"{title} is split into {count} files, and {len(parts)} were found. Keep them in "
                "one folder, under their own names, which end like -00001-of-00002.gguf."
            )
        tensors = {
            name: entry._replace(part=number)
            for number, part in enumerate(parts)
            for name, entry in part.tensors.items()
        }
        if len(tensors) != metadata.get("split.tensors.count", len(tensors)):
            raise ModelError(f"The files of {title} do not belong together. Download them again.")
        return cls(title, metadata, tensors)

    @property
    def architecture(self) -> str:
        return str(self.metadata.get("general.architecture", "unknown"))

    def get(self, *keys: str, default: Any = None) -> Any:
        """The first of these settings of the architecture that it has."""
        names = (f"{self.architecture}.{key}" for key in keys)
        return next((self.metadata[name] for name in names if name in self.metadata), default)

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key)) is None:
            raise self.damaged(f"it lacks {self.architecture}.{key}")
        return value

    def shape(self, tensor: str) -> tuple[int, ...]:
        if tensor not in self.tensors:
            raise self.damaged(f"it lacks the tensor {tensor}")
        return self.tensors[tensor].shape

    def damaged(self, cause: str) -> ModelError:
        return _damaged(self.title, cause)


def read_part(path: Path, title: str, size: int | None = None) -> Part:
    """`size` is that of the whole file, if `path` holds only its start."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic != b"GGUF":
            raise ModelError(
                f"{title} is not a GGUF file: it begins with {magic!r}. Download it again, or, "
                "for a model in safetensors, name its folder."
            )
        reader = _Reader(path, title, path.stat().st_size if size is None else size)
        return Part(reader.metadata(), reader.entries)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, IndexError, OverflowError) as error:
        raise _damaged(title, str(error)) from error


class _Reader(GGUFReader):
    """The library's reader, with every length checked, and with lists read in one go.

    As it comes it makes several arrays for each token, which takes a large vocabulary most of a
    minute and a gigabyte, and it maps every tensor, which needs the whole file.
    """

    def __init__(self, path: Path, title: str, size: int) -> None:
        self._title, self._size = title, size
        self._lists: dict[int, list[Any]] = {}  # by where they begin
        self.entries: dict[str, Entry] = {}
        super().__init__(path)

    def metadata(self) -> dict[str, Any]:
        def value(field: ReaderField) -> Any:
            if field.types[0] == GGUFValueType.ARRAY:
                return self._lists[field.offset + sum(part.nbytes for part in field.parts[:3])]
            if field.types[0] == GGUFValueType.STRING:
                return field.parts[-1].tobytes().decode(errors="replace")
            return field.contents()

        return {name: value(field) for name, field in self.fields.items()}

    def _reach(self, end: int) -> None:
        if end > self._size:
            raise ValueError("it ends inside its header")
        if end > _LONGEST_HEADER:
            raise ValueError("its header has a length that cannot be right")
        if end > len(self.data):
            raise NeedsMoreError

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        self._reach(int(offset) + np.dtype(dtype).itemsize * int(count))
        if self.byte_order == "S":
            raise ModelError(f"{self._title} is for big-endian processors. {OTHER_FILES}")
        return super()._get(offset, dtype, count, override_order)

    def _build_fields(self, offs: int, count: int) -> int:
        if max(count, self.fields["GGUF.tensor_count"].contents()) > _MOST_ENTRIES:
            raise ValueError("its header has a count that cannot be right")
        return super()._build_fields(offs, count)

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        self._reach(at := orig_offs + _ARRAY.size)
        data = self.data.data
        kind, count = _ARRAY.unpack_from(data, orig_offs)
        if kind == GGUFValueType.STRING:
            self._reach(at + count * _LENGTH.size)
            items: list[Any] = []
            for _ in range(count):
                self._reach(start := at + _LENGTH.size)
                self._reach(at := start + _LENGTH.unpack_from(data, at)[0])
                items.append(str(data[start:at], "utf-8", "replace"))
        elif kind in self.gguf_scalar_to_np:
            values = self._get(at, self.gguf_scalar_to_np[kind], count)
            items, at = values.tolist(), at + values.nbytes
        else:
            raise ValueError("its header has a list of an unknown kind")
        self._lists[orig_offs] = items
        return at - orig_offs, [], [], [GGUFValueType.ARRAY]

    def _build_tensors(self, start_offs: int, fields: list[ReaderField]) -> None:
        end = 0
        for field in fields:
            dimensions, kind, offset = (part.tolist() for part in field.parts[3:])
            encoding = self._encoding(field.name, kind[0])
            block, block_bytes = GGML_QUANT_SIZES[encoding]
            if not 0 < len(dimensions) <= 5 or 0 in dimensions or dimensions[0] % block:
                raise ValueError(f"{field.name} has a shape that cannot be right")
            if field.name in self.entries:
                raise ValueError(f"it has {field.name} twice")
            size = math.prod(dimensions) // block * block_bytes
            start, shape = int(start_offs) + offset[0], tuple(dimensions[::-1])
            self.entries[field.name] = Entry(shape, encoding.name, start, size)
            end = max(end, start + size)
        if end > self._size:
            raise ModelError(
                f"{self._title} has been cut short: it has {self._size:,} bytes, and its tensors "
                f"need {end:,}. Download it again."
            )

    def _encoding(self, tensor: str, number: int) -> GGMLQuantizationType:
        label = f"type {number}"
        try:
            label = (encoding := GGMLQuantizationType(number)).name
            dequantize(np.zeros((1, GGML_QUANT_SIZES[encoding][1]), np.uint8), encoding)
        except (ValueError, NotImplementedError) as error:
            raise ModelError(
                f"{self._title} stores {tensor} as {label}, which Hearth cannot read. {OTHER_FILES}"
            ) from error
        return encoding


def _damaged(title: str, cause: str) -> ModelError:
    return ModelError(f"{title} is damaged: {cause.rstrip('.')}. Download it again.")
