"""Who the engine is compared with: llama-server at its best flags, or a server that runs."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench, progress
from benchmarks.engine.client import Client
from benchmarks.engine.disturbance import Disturbance
from benchmarks.engine.servers import Server, serving
from benchmarks.engine.workloads import WORKLOADS, warm_up

GGUF_TYPES = {"none": "F16", "int8": "Q8_0", "int4": "Q4_0"}

# For each workload, the choices that can matter. The first of each is where the search starts.
ATTENTION = ["-fa off", "-fa on"]
UNIFIED_KV = ["-no-kvu", "-kvu"]
CHOICES: dict[str, list[list[str]]] = {
    "prefill": [
        ["-np 1 -c 1024 --cache-ram 0"],
        ATTENTION,
        ["-ub 512", "-ub 128", "-ub 1024"],
        ["", "--no-repack"],
    ],
    "decode": [
        ["-np 1 -c 512 --cache-ram 0"],
        ATTENTION,
        ["", "--no-repack"],
        ["", "--load-mode none"],
    ],
    "deep": [["-np 1 -c 2304 --cache-ram 0"], [*ATTENTION, "-fa on -ctk q8_0 -ctv q8_0"]],
    "batch": [
        ["--cache-ram 0"],
        ATTENTION,
        UNIFIED_KV,
        ["-np 16 -c 4096", "-np 8 -c 2048"],
    ],
    "team": [
        # An idle slot keeps its conversation, where a unified cache would otherwise clear it.
        ["--no-cache-idle-slots"],
        ATTENTION,
        UNIFIED_KV,
        # Each slot reads the system prompt for itself, so fewer slots than people can win.
        ["-np 8 -c 8192", "-np 4 -c 4096"],
        ["", "--slot-prompt-similarity 0.9"],
    ],
}
SHORT_WORKLOADS = {"prefill", "decode"}  # cheap and noisy: each set of flags runs three times


@dataclass(frozen=True)
class RunningPeer:
    client: Client

    @contextmanager
    def ready_for(self, workload: str, bench: Bench) -> Iterator[tuple[Client, dict[str, str]]]:
        warm_up(self.client, bench.prompts())
        yield self.client, {"peer": self.client.model}


@dataclass(frozen=True)
class LlamaCpp:
    program: Path
    gguf: Path
    flags_file: Path | None

    @contextmanager
    def ready_for(self, workload: str, bench: Bench) -> Iterator[tuple[Client, dict[str, str]]]:
        flags = self._best_flags(workload, bench)
        with self.start(flags, bench) as server:
            warm_up(server.client, bench.prompts())
            name = f"llama.cpp {GGUF_TYPES[bench.quantization]}"
            yield server.client, {"peer": name, "flags": flags}

    def start(self, flags: str, bench: Bench) -> AbstractContextManager[Server]:
        command = [str(self.program), "-m", str(self.gguf), "-t", str(bench.threads)]
        return serving([*command, "--host", "127.0.0.1", *self._always, *flags.split()])

    @cached_property
    def _always(self) -> list[str]:
        """Spares the peer work that a greedy, plain reply does not need."""
        usage = subprocess.run([self.program, "--help"], capture_output=True, text=True, check=True)
        known = [flag for flag in ["--skip-chat-parsing"] if flag in usage.stdout]
        return ["--top-k", "1", *known]

    def _best_flags(self, workload: str, bench: Bench) -> str:
        file = self.flags_file
        chosen = json.loads(file.read_text()) if file and file.exists() else {}
        by_workload: dict[str, str] = chosen.setdefault(bench.quantization, {})
        if workload not in by_workload:
            by_workload[workload] = self._screen(workload, bench)
            if file:
                file.write_text(json.dumps(chosen, indent=2) + "\n")
        return by_workload[workload]

    def _screen(self, workload: str, bench: Bench) -> str:
        """Changes one choice at a time, and keeps each change that is faster."""
        choices = CHOICES[workload]
        best = [options[0] for options in choices]
        best_rate = self._try(best, workload, bench)
        for place, options in enumerate(choices):
            for option in options[1:]:
                candidate = [*best[:place], option, *best[place + 1 :]]
                try:
                    rate = self._try(candidate, workload, bench)
                except BenchmarkError as error:  # not every version or model takes every flag
                    progress(f"  the peer refused {option}: {str(error).splitlines()[-1]}")
                    continue
                if rate > best_rate:
                    best, best_rate = candidate, rate
        return " ".join(filter(None, best))

    def _try(self, options: list[str], workload: str, bench: Bench) -> float:
        flags = " ".join(filter(None, options))
        with self.start(flags, bench) as server:
            warm_up(server.client, bench.prompts())
            disturbance = Disturbance()
            rate = median(
                WORKLOADS[workload](server.client, bench.prompts()).rate
                for _ in range(3 if workload in SHORT_WORKLOADS else 1)
            )
            warning = disturbance.warning()
        progress(f"  screening {workload}: {rate:.1f} tokens/s with {flags} {warning}")
        return rate


Peer = RunningPeer | LlamaCpp
