"""Raw results, and the JSON file in which they gather over several commands."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Result:
    figure: str
    model: str
    quantization: str
    case: str
    samples: dict[str, list[float]]  # each series has one value a round
    notes: dict[str, str]

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.figure, self.model, self.quantization, self.case

    def median(self, series: str) -> float:
        return median(self.samples[series])

    def ratios(self, over: str, under: str) -> list[float]:
        """Round by round, since a shared machine's speed drifts between rounds."""
        return [a / b for a, b in zip(self.samples[over], self.samples[under], strict=True)]


def load(path: Path) -> tuple[str, list[Result]]:
    """The machine's description, and the results."""
    stored = json.loads(path.read_text())
    return stored["machine"], [Result(**result) for result in stored["results"]]


def add(path: Path, result: Result, machine: str) -> None:
    """A result replaces an earlier one of the same measurement."""
    earlier = load(path)[1] if path.exists() else []
    results = {each.key: asdict(each) for each in [*earlier, result]}
    rows = ",\n".join(f"  {json.dumps(row)}" for row in results.values())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"machine": {json.dumps(machine)}, "results": [\n{rows}\n]}}\n')


def describe_machine(threads: int) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    processor = named[1] if named else platform.machine()
    return f"{processor}, {threads} threads on {os.cpu_count()} cores, {datetime.now(UTC):%B %Y}"
