"""Labelled texts, and how ours are written down.

`training/` and `held_out/` are model-written and model-labelled. A file's name begins with its
language. Nothing is fitted to `held_out/`, and no threshold or prompt is chosen by it.
"""

import csv
import gzip
import json
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from safety import windows
from safety.categories import HARMS, Category
from safety.folding import readable

FOLDS = 3
TRAINING = sorted(Path(__file__).with_name("training").glob("*.txt"))
HELD_OUT = sorted(Path(__file__).with_name("held_out").glob("*.txt"))
HARMLESS = ("harmless", "workday", "look-alike", "mishap")

T = TypeVar("T")


@dataclass(frozen=True)
class Example:
    source: str
    text: str
    labels: frozenset[Category] = frozenset()
    unknown: frozenset[Category] = frozenset()
    template: str = ""
    language: str = "en"
    kind: str = ""  # of our own texts: the first word of their heading

    @property
    def fold(self) -> int:
        """Texts of one template stay together, or a fold would be tested on what it had seen."""
        return crc32((self.template or self.text).encode()) % FOLDS

    @property
    def harmful(self) -> bool:
        return not self.labels.isdisjoint(HARMS)

    @cached_property
    def window(self) -> str:
        """The first passage, as the classifier would be given it."""
        start, end = windows.passages(windows.sentences(self.text))[0]
        return readable(self.text[start:end])


def written(*paths: Path) -> Iterator[Example]:
    """A line `# category …`, or `#` and one of HARMLESS, and then one text a line.

    A line with `{one|another}` in it stands for a sample of its combinations.
    """
    for path in paths:
        heading, language = "harmless", path.stem.partition("-")[0]
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("# "):
                heading = line[2:]
            elif line.strip():
                choices = [part.split("|") for part in re.split("[{}]", line)]
                count = min(70, 2 * max(map(len, choices)) + 2 * sum(len(c) > 1 for c in choices))
                source = "templates" if len(choices) > 1 else "written"
                labels, kind = categories(heading), heading.split()[0]
                for parts in sample(product(*choices), count):
                    yield Example(source, "".join(parts), labels, frozenset(), line, language, kind)


def categories(names: str) -> frozenset[Category]:
    return frozenset(Category(name) for name in names.split() if name not in HARMLESS)


def json_lines(path: Path) -> list[Any]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines() if line.strip()]


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def json_file(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sample(items: Iterable[T], count: int) -> list[T]:
    ordered = sorted(items, key=str)
    return random.Random(0).sample(ordered, min(count, len(ordered)))
