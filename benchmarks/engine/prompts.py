"""Made-up prompts. A seed gives the same ones to both servers, and each round has a new seed."""

import random

from tokenizers import Tokenizer

from benchmarks.engine.client import Messages

NAMES = "Ada Bruno Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Nia Omar Pia".split()
TRADES = "baker pilot nurse farmer teacher sailor tailor miner painter clerk judge cook".split()
QUALITIES = "old young quiet careful tired cheerful stubborn patient curious honest".split()
VERBS = "found repaired sold painted carried measured lost borrowed cleaned described".split()
THINGS = "map clock boat letter ladder engine garden bridge lamp violin kettle ledger".split()
PLACES = "harbour market station library mill orchard island valley museum school".split()
TIMES = "morning evening winter summer week spring autumn night".split()


class Prompts:
    def __init__(self, tokenizer: Tokenizer, seed: int) -> None:
        self._tokenizer = tokenizer
        self._pick = random.Random(seed).choice

    def prose(self, tokens: int) -> str:
        text = " ".join(self._sentence() for _ in range(tokens // 8 + 1))
        _, end = self._tokenizer.encode(text, add_special_tokens=False).offsets[tokens - 1]
        return text[:end]

    def question(self) -> str:
        """Asks for more than any workload waits for, so that no reply wants to end early."""
        pick = self._pick
        return f"Write a long story about the {pick(TRADES)}, a {pick(THINGS)} and {pick(NAMES)}."

    def short_chat(self) -> Messages:
        """With a system message of its own, or the template's would be a common prefix."""
        return chat(f"{self._pick(NAMES)} is {self._pick(QUALITIES)}.", self.question())

    def long_chat(self, tokens: int) -> Messages:
        """About `tokens` long with the question and the template."""
        return chat(self.prose(tokens - 28), self.question())

    def _sentence(self) -> str:
        pick = self._pick
        return (
            f"{pick(NAMES)}, the {pick(QUALITIES)} {pick(TRADES)}, {pick(VERBS)} the "
            f"{pick(THINGS)} near the {pick(PLACES)} last {pick(TIMES)}."
        )


def chat(system: str, user: str) -> Messages:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def follow_up(messages: Messages, reply: str, question: str) -> Messages:
    return [
        *messages,
        {"role": "assistant", "content": reply},
        {"role": "user", "content": question},
    ]
