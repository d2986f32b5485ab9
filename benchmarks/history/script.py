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
    in_english: str = ""  # `asked`, if the script is in another language
    corrects: str = ""  # what was wrongly said first


class Script(BaseModel):
    about: str
    facts: list[Fact]
    filler: list[str]

    def messages(self) -> list[str]:
        """Three facts in every four turns until they run out, and then only filler."""
        filler = cycle(self.filler)
        # Every other error is corrected at once, and the rest only after all that comes between.
        errors = [fact for fact in self.facts if fact.corrects]
        messages = [fact.corrects for fact in errors[::2]]
        for number, fact in enumerate(self.facts):
            messages += [next(filler)] if number % 3 == 0 else []
            messages += [fact.corrects, fact.said] if fact in errors[1::2] else [fact.said]
        return messages + list(islice(filler, max(TURNS - len(messages), 0)))
