"""Internal: fetches one model and prints JSON lines: the share downloaded, then a folder or error.

It is a process so that a download can be ended, and so that each has its own HF_TOKEN.
"""

import json
import os
import sys
import threading
from pathlib import Path

from huggingface_hub import errors

from inference.host.budget import HostBudget
from inference.host.footprint import memory_needed
from inference.hub import model_folder
from inference.models.config import ModelConfig
from inference.options import ModelError


def main(source: str, budget: str, context: str, quantization: str | None = None) -> None:
    def check_fit(folder: Path) -> None:
        config = ModelConfig.read(folder)
        size = memory_needed(config, quantization, min(config.context_length, int(context)))
        HostBudget(int(budget), idle_seconds=0).check(size)

    try:
        folder = model_folder(source, lambda share: _say(downloaded=share), check_fit)
    except ModelError as error:
        _say(error=_for_an_admin(source, error))
    else:
        _say(folder=str(folder.absolute()))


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
