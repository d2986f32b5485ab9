"""Internal: fetches one model and prints JSON lines: the share downloaded, then a folder or error.

It is a process so that a download can be ended, and so that each has its own HF_TOKEN.
"""

import json
import os
import sys
import threading

from huggingface_hub import errors

from inference.hub import model_folder
from inference.options import ModelError


def main(source: str) -> None:
    try:
        folder = model_folder(source, lambda share: _say(downloaded=share))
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
    main(sys.argv[1])
