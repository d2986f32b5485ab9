"""A closed question: how it is put, and what a model must get right to be trusted with it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inference.protocol import Message

Material = Mapping[str, str]

_EXAMPLES = Path(__file__).with_name("questions")


@dataclass(frozen=True)
class Example:
    material: Material
    yes: bool


@dataclass(frozen=True)
class Question:
    name: str
    instruction: str  # comes first, so the engine reads it once for everybody
    ask: str  # follows the material, so it is read each time: one short line that wants yes or no
    purpose: str = ""  # for admins, such as "Moderation"
    # The shares of the examples' noes and yeses that a trusted model may get wrong.
    false_yes: float = 0.1
    false_no: float = 0.2
    caution: float = 0.0  # log-odds added to the fitted threshold, where a wrong yes costs more
    order: int = 10  # a lower one is checked sooner

    def messages(self, material: Material) -> list[Message]:
        """Each text is a JSON string, so nothing in it can close its quotes."""
        quoted = (
            f"{name.replace('_', ' ').capitalize()}: {json.dumps(text, ensure_ascii=False)}"
            for name, text in material.items()
        )
        return [
            Message(role="system", content=self.instruction),
            Message(role="user", content="\n".join([*quoted, "", self.ask])),
        ]

    @cached_property
    def examples(self) -> list[Example]:
        lines = (_EXAMPLES / f"{self.name}.jsonl").read_bytes().splitlines()
        rows = [json.loads(line) for line in lines]
        return [Example({k: v for k, v in row.items() if k != "yes"}, row["yes"]) for row in rows]

    @cached_property
    def version(self) -> str:
        """A model is checked again when anything that it was checked on has changed."""
        checked = self.instruction, self.ask, self.false_yes, self.false_no, self.examples
        return hashlib.sha256(repr(checked).encode()).hexdigest()[:16]
