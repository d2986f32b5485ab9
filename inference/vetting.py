"""Refuses a model before its weights are fetched, from its small files and the others' headers."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from hearth_kernels.backends import choose_backend
from inference import hardware
from inference.backend import backend_for
from inference.gguf.layout import GgufTensor, published_tensors
from inference.gguf.names import is_gguf_folder
from inference.hub import Download
from inference.models.checkpoint import Safetensors
from inference.models.config import ModelConfig
from inference.models.footprint import packed_bytes
from inference.models.registry import wire
from inference.models.share import Share
from inference.models.size import ModelSize
from inference.models.storage import StoredTensor, listed_in
from inference.options import EngineOptions, ModelError, UnwiredError
from inference.text.files import named_tokens, template_source
from inference.text.template import ChatTemplate
from inference.text.tokenizer import Tokenizer
from inference.transformers_backend.choice import native_or_transformers

_LENGTH_BYTES = 8  # a safetensors file begins with its header's length
_USUAL_HEADER, _LONGEST_HEADER = 1 << 17, 100_000_000
_REQUESTS_AT_ONCE = 8
_REMEDY = "Use another copy of the model, or tell its publisher."


def check_fit(options: EngineOptions) -> None:
    config = ModelConfig.read(options.model)
    native_or_transformers(options, lambda: backend_for(options, ModelSize.of(config)))


def check_download(download: Download, options: EngineOptions | None) -> None:
    """With `options`, the disk must also have room for the packed weights."""
    _check_weights(download, options)
    if download.text_files:
        download.fetch_text_files()
        Tokenizer(download.folder)
        if source := template_source(download.folder):
            ChatTemplate(source, named_tokens(download.folder))


def _check_weights(download: Download, options: EngineOptions | None) -> None:
    files: Sequence[Sequence[StoredTensor | GgufTensor] | None]
    if is_gguf_folder(download.folder):
        files = [published_tensors(download.folder)]
    else:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            files = list(pool.map(partial(_tensors_in, download), download.weights))
    config = ModelConfig.read(download.folder)
    try:
        size = ModelSize.of(config)
        if None not in files:
            _check_tensors(download.name, config, (each for file in files for each in file or ()))
    except UnwiredError:  # transformers checks the names as it loads, and packs nothing
        return
    if options and options.model_impl != "transformers":
        _check_room_to_pack(download, size, options)


def _check_tensors(
    name: str, config: ModelConfig, tensors: Iterator[StoredTensor | GgufTensor]
) -> None:
    try:
        wire(config, Safetensors(tensors, config.quantization_config, name), Share())
    except UnwiredError:
        raise
    except ModelError as error:
        raise ModelError(f"{error} {_REMEDY}") from error


def _tensors_in(download: Download, file: str) -> list[StoredTensor] | None:
    """None if its header cannot be had. Raises ModelError if it is damaged."""
    size = download.weights[file]

    def damaged(cause: str) -> ModelError:
        return ModelError(f"In {download.name}, {file} is damaged: {cause}. {_REMEDY}")

    if size <= _LENGTH_BYTES:
        raise damaged("it is empty")
    if (data := download.first_bytes(file, min(size, _USUAL_HEADER))) is None:
        return None
    start = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    if start > min(size, _LONGEST_HEADER):
        raise damaged("it does not begin with a whole safetensors header")
    if start > len(data) and (data := download.first_bytes(file, start)) is None:
        return None
    try:
        header: dict[str, Any] = json.loads(data[_LENGTH_BYTES:start])
        tensors = listed_in(header, Path(file), start)
        end = start + max((header[each.name]["data_offsets"][1] for each in tensors), default=0)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise damaged("its header cannot be read") from error
    if end != size:
        raise damaged(f"it has {size:,} bytes, and its header calls for {end:,}")
    return tensors


def _check_room_to_pack(download: Download, size: ModelSize, options: EngineOptions) -> None:
    backend = choose_backend(options.quantization, 1, options.cache_dir, options.kernels)
    if backend.device_memory() is not None:  # a GPU keeps nothing on disk
        return
    packed, free = packed_bytes(size, options.quantization), hardware.free_disk(options.cache_dir)
    beside = download.bytes_left * hardware.share_a_disk(download.folder, options.cache_dir)
    if packed + beside > free:
        also = f" and {beside / 1e9:.1f} GB for its download" if beside else ""
        raise ModelError(
            f"{download.name} needs {packed / 1e9:.1f} GB of disk for its packed weights{also}, "
            f"and {free / 1e9:.1f} GB are free. Make room, or set HEARTH_CACHE to a folder on "
            "another disk."
        )
