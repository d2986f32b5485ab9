"""What the engine costs the machine: time to start, peak memory, and CPU while idle.

Ready is `/health` answering 200. Peak is the kernel's high-water mark of resident memory, loading
included. Each start is measured once.
"""

import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench
from benchmarks.engine.client import concurrently
from benchmarks.engine.results import Result
from benchmarks.engine.servers import Server

IDLE_SECONDS = 5


def measure(bench: Bench) -> Iterator[Result]:
    """The first start packs the weights into an empty cache; the second maps them."""
    with tempfile.TemporaryDirectory() as cache:
        for case in ("first", "second"):
            with bench.start(HEARTH_CACHE=cache) as server:
                tokens = exercise(bench, server)
                stats = server.client.call("/stats")
                samples = {
                    "start": [server.start_seconds],
                    "peak": [peak_resident_bytes(server.pid)],
                    "weights": [stats["weight_bytes"]],
                    "kv": [tokens * stats["kv_bytes_per_token"]],
                    "idle": [idle_cpu_share(server.pid)],
                }
            yield bench.result("footprint", case, samples)


def exercise(bench: Bench, server: Server) -> int:
    """A long prompt beside 15 short ones. Returns how many tokens of KV they filled."""
    prompts = bench.prompts()
    chats = [prompts.long_chat(1000), *(prompts.short_chat() for _ in range(15))]
    replies = concurrently(lambda messages: server.client.chat(messages, 16), chats, streams=16)
    return sum(reply.tokens_read + reply.tokens for reply in replies)


def peak_resident_bytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status")
    peak = status.exists() and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
    if not peak:
        raise BenchmarkError("Peak memory is read from Linux's /proc. Leave out `footprint` here.")
    return int(peak[1]) * 1024


def idle_cpu_share(pid: int) -> float:
    """Of one core."""
    time.sleep(1)
    return psutil.Process(pid).cpu_percent(IDLE_SECONDS) / 100
