"""What every measurement is made with: one model at one quantization, and how often."""

import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tokenizers import Tokenizer

from benchmarks.engine.client import Client
from benchmarks.engine.prompts import Prompts
from benchmarks.engine.results import Result
from benchmarks.engine.servers import Server, serving
from benchmarks.engine.workloads import warm_up

T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    model: str
    tokenizer: Tokenizer
    quantization: str
    threads: int
    rounds: int

    def start(self, *flags: str, **environment: str) -> AbstractContextManager[Server]:
        """Our engine, with speculation off unless `flags` turn it on."""
        command = [sys.executable, "-m", "inference.server", "--model", self.model]
        command += ["--quantization", self.quantization, "--threads", str(self.threads)]
        return serving([*command, "--speculation", "off", *flags], environment)

    @contextmanager
    def engine(self, *flags: str) -> Iterator[Client]:
        with self.start(*flags) as server:
            warm_up(server.client, self.prompts())
            yield server.client

    def prompts(self, seed: int | None = None) -> Prompts:
        return Prompts(self.tokenizer, secrets.randbits(64) if seed is None else seed)

    def alternate(
        self, clients: Mapping[str, Client], measure: Callable[[Client, int], T]
    ) -> dict[str, list[T]]:
        """The servers take turns to go first. Within a round they get the same seed."""
        samples: dict[str, list[T]] = {name: [] for name in clients}
        first_seed = secrets.randbits(64)
        for number in range(self.rounds):
            for name in reversed(list(clients)) if number % 2 else clients:
                samples[name].append(measure(clients[name], first_seed + number))
        return samples

    def result(
        self, figure: str, case: str, samples: dict[str, list[float]], **notes: str
    ) -> Result:
        return Result(figure, Path(self.model).name, self.quantization, case, samples, notes)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
