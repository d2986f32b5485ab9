"""What the engine costs the machine: time to start, peak memory, and CPU while idle.

Ready is `/health` answering 200. Peak is the kernel's high-water mark of resident memory, loading
included, and with that of the process that packs the weights. Each start is measured once.
"""

import re
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench
from benchmarks.engine.client import concurrently
from benchmarks.engine.results import Result
from benchmarks.engine.servers import Server

IDLE_SECONDS = 5


def measure(bench: Bench, cache: Path | None = None) -> Iterator[Result]:
    """The first start packs the weights; the second maps them. `cache` may have them already."""
    if not Path("/proc/self/status").exists():
        raise BenchmarkError("Peak memory is read from Linux's /proc. Leave out `footprint` here.")
    with tempfile.TemporaryDirectory() as empty:
        folder = cache or Path(empty)
        before = packed_files(folder)
        samples = start_and_exercise(bench, folder)
        if packed_files(folder) != before:
            yield bench.result("footprint", "first", samples)
            samples = start_and_exercise(bench, folder)
        yield bench.result("footprint", "second", samples)


def packed_files(cache: Path) -> dict[Path, int]:
    paths = (path for path in cache.glob("weights/*") if path.suffix != ".lock")
    return {path: path.stat().st_mtime_ns for path in paths}


def start_and_exercise(bench: Bench, cache: Path) -> dict[str, list[float]]:
    is_ready = threading.Event()
    with ThreadPoolExecutor(1) as watcher:
        loading = watcher.submit(peak_of_descendants, is_ready)
        try:
            with bench.start(HEARTH_CACHE=str(cache)) as server:
                is_ready.set()
                tokens = exercise(bench, server)
                stats = server.client.call("/stats")
                return {
                    "start": [server.start_seconds],
                    "peak": [max(peak_resident_bytes(server.pid), loading.result())],
                    "weights": [stats["weight_bytes"]],
                    "kv": [tokens * stats["kv_bytes_per_token"]],
                    "idle": [idle_cpu_share(server.pid)],
                }
        finally:
            is_ready.set()


def exercise(bench: Bench, server: Server) -> int:
    """A long prompt beside 15 short ones. Returns how many tokens of KV they filled."""
    prompts = bench.prompts()
    chats = [prompts.long_chat(1000), *(prompts.short_chat() for _ in range(15))]
    replies = concurrently(lambda messages: server.client.chat(messages, 16), chats, streams=16)
    return sum(reply.tokens_read + reply.tokens for reply in replies)


def peak_of_descendants(stop: threading.Event) -> float:
    """The most that the peaks of processes which are alive together add up to."""
    peak = 0.0
    while not stop.wait(0.2):
        processes = psutil.Process().children(recursive=True)
        peak = max(peak, sum(peak_resident_bytes(process.pid) for process in processes))
    return peak


def peak_resident_bytes(pid: int) -> float:
    """Nothing, for a process that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if peak := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return int(peak[1]) * 1024
    return 0


def idle_cpu_share(pid: int) -> float:
    """Of one core."""
    time.sleep(1)
    return psutil.Process(pid).cpu_percent(IDLE_SECONDS) / 100
