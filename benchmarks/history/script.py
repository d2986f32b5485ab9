"""What the benchmark's person says."""

from itertools import cycle, islice
from pathlib import Path

from pydantic import BaseModel

SCRIPTS = Path(__file__).parent / "scripts"
TURNS = 60


class Fact(BaseModel):
    said: str
    asked: str
    answer: str  # the words of `said` that the prompt must hold


class Script(BaseModel):
    about: str
    facts: list[Fact]
    filler: list[str]

    def messages(self) -> list[str]:
        """Three facts in every four turns until they run out, and then only filler."""
        filler = cycle(self.filler)
        messages = []
        for number, fact in enumerate(self.facts):
            messages += [next(filler), fact.said] if number % 3 == 0 else [fact.said]
        return messages + list(islice(filler, max(TURNS - len(messages), 0)))
