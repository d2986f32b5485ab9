"""The processes that `hearth up` keeps alive."""

import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from chatapp.base.config import ConfigError

_GIVE_UP_CODE = 2  # a child's way to say that starting it again will not help
_FIRST_TRIES = 3
_STEADY_SECONDS = 60  # a child that lived this long was not in a loop of crashes
_MAX_DELAY_SECONDS = 30
_GRACE_SECONDS = 5
_CHECKOUT = Path(__file__).resolve().parents[2]


class Child:
    """A Python module run as a process. It must exit when its standard input closes.

    Only the supervisor holds the other end of that pipe, so not even SIGKILL leaves a child behind.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        inherit: Sequence[int] = (),
    ) -> None:
        self.name = name
        # -P: a folder called `inference` or `kernels` where the user stands must not shadow ours.
        self._command = [sys.executable, "-P", "-m", *arguments]
        self._environment = dict(environment)
        if (_CHECKOUT / "manage.py").exists():
            paths = [str(_CHECKOUT), environment.get("PYTHONPATH", "")]
            self._environment["PYTHONPATH"] = ":".join(filter(None, paths))
        self._inherit = inherit
        self._crashes = 0
        self._restart_at: float | None = None
        self._start()

    def keep_alive(self, *, has_worked: bool) -> None:
        """Start it again if it died, or raise ConfigError if it cannot get going at all."""
        now = time.monotonic()
        if self._restart_at is None and (code := self._process.poll()) is not None:
            self.close_input()
            self._crashes = 1 if now - self._started_at > _STEADY_SECONDS else self._crashes + 1
            if not has_worked and (code == _GIVE_UP_CODE or self._crashes >= _FIRST_TRIES):
                raise ConfigError(f"The {self.name} could not start: it {_fate(code)}. See above.")
            delay = min(2 ** max(self._crashes - _FIRST_TRIES, 0) - 1, _MAX_DELAY_SECONDS)
            print(f"The {self.name} {_fate(code)}. Starting it again.", file=sys.stderr)
            self._restart_at = now + delay
        if self._restart_at is not None and now >= self._restart_at:
            self._start()

    def wait(self) -> None:
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.PIPE,
            pass_fds=self._inherit,
            start_new_session=True,  # Ctrl-C reaches only the supervisor, which ends them in order
        )
        self._started_at, self._restart_at = time.monotonic(), None

    def close_input(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()


def _fate(code: int) -> str:
    if code == -signal.SIGKILL:
        return "was killed, as happens when memory runs out"
    return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
