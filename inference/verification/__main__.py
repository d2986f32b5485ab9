"""The process that `verdict.check` starts. Its memory goes back to the system when it ends."""

import json
import os
import sys
import threading
from pathlib import Path

from inference.options import EngineOptions
from inference.protocol import PROGRESS
from inference.verification.verdict import RESULT


def main() -> None:
    threading.Thread(target=_exit_with_stdin, daemon=True).start()
    task = json.loads(sys.argv[1])
    is_sharded = task.pop("sharded")
    options = EngineOptions(**task | {name: Path(task[name]) for name in ("model", "cache_dir")})

    from inference.verification.comparison import Comparison  # slow, and the parent may end first

    comparison = Comparison(options, lambda text: print(PROGRESS + text, flush=True))
    for result in comparison.results(kernels=not is_sharded):
        print(RESULT + result.model_dump_json(), flush=True)


def _exit_with_stdin() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    os._exit(1)


if __name__ == "__main__":
    main()
