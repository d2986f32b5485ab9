"""`./run WORDS`: set up, then become `hearth WORDS` or run the checks."""

import os
import signal
import sys
from typing import NoReturn

from bootstrap import BIN, PYTHON, VENV, SetupError, checks, recipe
from bootstrap.steps import bring_up_to_date
from bootstrap.terminal import say


def main() -> NoReturn:
    words = sys.argv[1:] or ["up"]
    testing = words[0] == "test"
    # Packages are installed uncompiled. Without cached bytecode every start takes twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends our child too
    try:
        bring_up_to_date(recipe.steps(testing=testing), VENV / "stamps", recipe.LOCK)
        if testing:
            sys.exit(checks.run_all(words[1:]))
    except SetupError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        say("Interrupted. The next ./run carries on from here.")
        sys.exit(130)
    os.execv(PYTHON, [str(PYTHON), str(BIN / "hearth"), *words])  # noqa: S606
