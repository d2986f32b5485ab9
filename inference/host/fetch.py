"""Internal: fetches one model and prints JSON lines: the share downloaded, then a folder or error.

It is a process so that a download can be ended, so that each has its own HF_TOKEN, and so that
reading a config holds up no stream.
"""

import json
import os
import sys
import threading
from pathlib import Path
from typing import cast

from huggingface_hub import errors

from hearth_kernels.backends import CPU
from hearth_kernels.ops import Quantization
from inference.host.budget import HostBudget
from inference.hub import model_folder
from inference.models.config import ModelConfig
from inference.models.footprint import memory_on_cpu
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError
from inference.transformers_backend.choice import native_or_transformers
from inference.vetting import check_download
from inference.vision.registry import read_vision


def main(source: str, budget: str, context: str, quantization: str) -> None:
    def options(folder: Path) -> EngineOptions:
        bits = cast(Quantization, quantization)
        return EngineOptions(folder, quantization=bits, context=int(context), kernels=CPU)

    def check_fit(folder: Path) -> None:
        HostBudget(int(budget), idle_seconds=0).check(_needs(options(folder))[1])

    try:
        folder = model_folder(
            source,
            lambda share: _say(downloaded=share),
            check_fit,
            lambda download: check_download(download, options(download.folder)),
        )
        tokens, memory = _needs(options(folder))
    except ModelError as error:
        _say(error=_for_an_admin(source, error))
    else:
        _say(folder=str(folder.absolute()), context=tokens, memory_bytes=memory)


def _needs(options: EngineOptions) -> tuple[int, int]:
    """Its context, and the memory that it takes on a CPU with its cache full."""
    size = native_or_transformers(options, lambda: ModelSize.of(ModelConfig.read(options.model)))
    tokens = min(size.context_length, options.context or size.context_length)
    if not isinstance(size, ModelSize):
        return tokens, size.expected_memory(tokens)
    vision = read_vision(options.model)
    encoder = vision.memory(on_gpu=False) if vision else 0
    return tokens, memory_on_cpu(size, options.quantization, tokens) + encoder


def _for_an_admin(source: str, error: ModelError) -> str:
    """Their token goes into a form, not into the environment."""
    if isinstance(error.__cause__, errors.GatedRepoError):
        return f"{source} is gated. Accept its terms on the hub, and give that account's token."
    if isinstance(error.__cause__, errors.RepositoryNotFoundError):
        return f"There is no folder or hub model called {source}. If it is private, give a token."
    return str(error)


def _say(**news: object) -> None:
    print(json.dumps(news), flush=True)


def _exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    main(*sys.argv[1:])
