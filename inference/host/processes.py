"""The host's child processes. Each exits when its standard input closes, so none outlives it."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

_LONGEST_LINE = 1 << 20
_OURS_ALONE = ("HEARTH_ENGINE_KEY", "HEARTH_ENGINE_ADMIN_KEY")


@asynccontextmanager
async def running(
    arguments: Sequence[str], variables: Mapping[str, str], *, with_errors: bool
) -> AsyncIterator[asyncio.StreamReader]:
    """Run a Python module for the length of the block, which can read what it prints."""
    inherited = {name: value for name, value in os.environ.items() if name not in _OURS_ALONE}
    # Popen does not copy this process's page tables, as the event loop's own fork would.
    process = subprocess.Popen(  # noqa: ASYNC220
        [sys.executable, "-P", "-m", *arguments],
        env={**inherited, "PYTHONPATH": os.pathsep.join(sys.path), **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin is not None
    output, pipe = asyncio.StreamReader(_LONGEST_LINE), None
    try:
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(output), process.stdout
        )
        yield output
    finally:
        process.kill()
        process.stdin.close()
        if pipe is not None:
            pipe.close()
        await asyncio.to_thread(process.wait)
