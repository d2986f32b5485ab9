"""Calls a function in a Python of its own, so that what it imports is gone when it returns.

PyTorch and transformers take hundreds of megabytes and cannot be unloaded. An engine on the C++
kernels needs them only to read a config and to pack weights.
"""
# ruff: noqa: S301 (only our own parent and child write to the pipes)

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def run_isolated(
    function: Callable[..., T], *arguments: Any, report: Callable[[Any], None] | None = None
) -> T:
    """All travels pickled, exceptions too. `report` is passed on by that name, and runs here.

    A process that has PyTorch already has nothing to gain, and makes the call itself.
    """
    if "torch" in sys.modules:
        return function(*arguments, report=report) if report else function(*arguments)
    call = pickle.dumps((function, arguments, report is not None))
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    assert child.stdin
    assert child.stdout
    try:
        with contextlib.suppress(BrokenPipeError):  # its end is noticed below
            child.stdin.write(call)
            child.stdin.flush()
        while True:
            try:
                kind, value = pickle.load(child.stdout)
            except (EOFError, pickle.UnpicklingError):
                raise ChildProcessError(_describe_end(function, child.wait())) from None
            if kind == "raise":
                raise value
            if kind == "return":
                result: T = value
                return result
            if report:
                report(value)
    finally:
        child.kill()
        child.communicate()


def _describe_end(function: Callable[..., Any], code: int) -> str:
    if code == -signal.SIGKILL:
        return f"the process of {function.__name__} was killed, perhaps for lack of memory"
    return f"the process of {function.__name__} ended with status {code}"


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and decides
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints

    def send(kind: str, value: Any) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    try:
        function, arguments, reports = pickle.load(sys.stdin.buffer)
        threading.Thread(target=end_with_parent, daemon=True).start()
        options = {"report": lambda value: send("report", value)} if reports else {}
        send("return", function(*arguments, **options))
    except Exception as error:  # noqa: BLE001 (the parent raises it)
        trace = traceback.format_exc()
        error.add_note(trace)
        try:
            pickle.loads(pickle.dumps(error))
        except (pickle.PickleError, AttributeError, TypeError):  # not every exception can travel
            error = RuntimeError(trace)
        send("raise", error)


if __name__ == "__main__":
    _serve()
