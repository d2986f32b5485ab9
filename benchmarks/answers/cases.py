"""A case, a reply to it, and the choice of cases for a run."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest


@dataclass(frozen=True)
class Reply:
    text: str  # without reasoning; with the text of any file that came with it
    cited: Sequence[str] = ()
    tools: Sequence[str] = ()
    seconds: float = 0
    prompt_tokens: int = 0
    error: str = ""
    queries: Sequence[str] = ()


@dataclass(frozen=True)
class Case:
    task: str
    name: str
    language: str
    message: str
    is_right: Callable[[Reply], bool]
    files: Mapping[str, str | bytes] = field(default_factory=dict)  # attached, by name
    shelf: Mapping[str, str | bytes] = field(default_factory=dict)  # in a knowledge base
    found: str = ""  # what of the shelf the bare model is given
    has_answer: Callable[[str], bool] | None = None  # tells a passage that is worth citing
    tool: str | None = None  # picked by the person
    part: str | None = None
    earlier: Sequence[str] = ()  # the messages that it follows

    @property
    def bare_message(self) -> str:
        pasted = [
            f"{name}:\n\n{text}" for name, text in self.files.items() if isinstance(text, str)
        ]
        return "\n\n".join(filter(None, [*pasted, self.found, *self.earlier, self.message]))


def rank(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def part_of(name: str) -> str:
    return "held-out" if rank(name) % 2 else "tuning"


def chosen(cases: Iterable[Case], part: str, count: int, skip: int = 0) -> list[Case]:
    """The first of each task, its languages in turn, so a larger count extends a smaller."""
    groups: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in sorted(cases, key=lambda each: rank(each.name)):
        if (case.part or part_of(case.name)) == part:
            groups[case.task][case.language].append(case)
    picked: list[Case] = []
    for task in sorted(groups):
        in_turn = zip_longest(*(groups[task][language] for language in sorted(groups[task])))
        picked += [case for case in chain.from_iterable(in_turn) if case][skip : skip + count]
    return picked
