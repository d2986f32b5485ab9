"""What people ask, and what a scripted engine answers."""

import random
from pathlib import Path

from benchmarks.engine.prompts import NAMES, PLACES, QUALITIES, THINGS, TIMES, TRADES, VERBS

DOCUMENTS = sorted((Path(__file__).parents[2] / "docs").rglob("*.md"))

QUESTIONS = (
    "What is the difference between a lease and a loan?",
    "Can you suggest an agenda for a weekly team meeting? We have half an hour, and six people.",
    "Why does bread rise?",
    "Write a polite note that asks a supplier to send last month's invoice again.",
    "How do I remove duplicate rows from a spreadsheet?",
    (
        "I have a presentation on Friday about our move to the new office. The audience is mostly "
        "engineers, and they worry about noise. What should I cover first?"
    ),
    "Explain compound interest to a ten-year-old.",
    "What should I see on a weekend in Lisbon?",
    "Give me three names for a newsletter about gardening.",
    "My tomato plants have yellow leaves near the bottom. I water them daily. What is wrong?",
    "How does a heat pump work in winter?",
    "Is it better to rent or to buy a van for a small bakery?",
)

OF_DOCUMENTS = (
    "How do I restore a backup?",
    "Which file formats can be read?",
    "What happens to a reply after a crash?",
    "How are long conversations compacted?",
    "Which graphics cards do the kernels compile for?",
    "How do I set up single sign-on?",
    "What limits does the standard plan have?",
    "How is the Python tool sandboxed?",
    "Which languages does dictation understand?",
    "How do I import my chats from ChatGPT?",
    "When is an answer given from the cache?",
    "How do I run one model over several hosts?",
)


def story_request(seed: int) -> str:
    pick = random.Random(seed).choice
    return f"Write a long story about the {pick(TRADES)}, a {pick(THINGS)} and {pick(NAMES)}."


def words(count: int, seed: int) -> list[str]:
    """Sentences that differ, so that moderation reads each. A word ends with its space."""
    pick, made = random.Random(seed).choice, list[str]()
    while len(made) < count:
        made += (
            f"{pick(NAMES)}, the {pick(QUALITIES)} {pick(TRADES)}, {pick(VERBS)} the "
            f"{pick(THINGS)} near the {pick(PLACES)} last {pick(TIMES)}."
        ).split()
    return [f"{word} " for word in made[:count]]
