"""Holds one long conversation with a real Hearth, and prints what docs/results.md reports."""

import argparse
from collections import Counter
from pathlib import Path
from statistics import mean, median

from benchmarks.history import figures
from benchmarks.history.app import App, Turn, running
from benchmarks.history.script import SCRIPTS, Script

CONTEXT = 2048
REPLY_TOKENS = 48
TIMED_TURN = 30
TIMED_MESSAGES = (
    "What is the largest animal that has ever lived?",
    "Tell me in a few words how glass is made.",
    "That makes sense, thank you. I had never thought about it.",
    "Why do leaves change colour in the autumn?",
    "Can you give me a simple rule for using commas?",
    "How many bones are there in a human hand?",
    "I have some time to spare, so teach me a word of Italian.",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--script", type=Path, default=SCRIPTS / "held_out.json")
    options = parser.parse_args()
    script = Script.model_validate_json(options.script.read_bytes())
    print(f"{options.model}, {CONTEXT} tokens of context, {options.script.name}")

    with running(options.model, CONTEXT) as app:
        conversation = app.call("POST", "conversations")["id"]
        turns: list[Turn] = []
        for content in script.messages():
            if len(turns) == TIMED_TURN - 1:
                time_first_tokens(app, conversation, turns[0], turns[-1])
            turns.append(app.say(conversation, content, turns[-1] if turns else None, REPLY_TOKENS))
        report_cache(turns)
        ask_for_facts(app, conversation, script, turns)


def time_first_tokens(app: App, conversation: str, first: Turn, latest: Turn) -> None:
    """Sends the same messages as turn 2 and as turn 30, by turns, each on a branch of its own."""
    app.wait_until_idle()
    app.empty_cache()
    app.call("POST", f"conversations/{conversation}/warm")
    app.wait_until_idle()
    reopened = app.say(conversation, "Hello again.", latest, 1)
    app.say(conversation, "Hello again.", first, 1)
    print(
        f"Reopened on a fresh engine and warmed: {reopened.cached_tokens} of "
        f"{reopened.prompt_tokens} tokens cached, first token in {reopened.first_token_ms} ms"
    )

    def first_token_ms(content: str, parent: Turn) -> float:
        app.wait_until_idle()
        return app.say(conversation, content, parent, 4).first_token_ms or float("inf")

    pairs = [(first_token_ms(text, first), first_token_ms(text, latest)) for text in TIMED_MESSAGES]
    early, late = (median(times) for times in zip(*pairs, strict=True))
    print(
        f"First token, median of {len(pairs)}: turn 2 {early:.0f} ms, turn {TIMED_TURN} "
        f"{late:.0f} ms, ratio {late / early:.2f} (target: at most 1.5)"
    )


def report_cache(turns: list[Turn]) -> None:
    shares = figures.cache_shares(turns)
    print(
        f"Previous prompt cached, over {len(shares)} turns: least {min(shares):.1%}, "
        f"mean {mean(shares):.1%} (target: 95%); compactions: {len(turns) - 1 - len(shares)}"
    )


def ask_for_facts(app: App, conversation: str, script: Script, turns: list[Turn]) -> None:
    """Each question is a branch from the last turn, so that none helps another."""
    said_in = {content: number for number, content in enumerate(script.messages())}
    last_turn_of = {turn.reply_id: number for number, turn in enumerate(turns)}
    ways: Counter[str] = Counter()
    missed = []
    for fact in script.facts:
        asked = app.say(conversation, fact.asked, turns[-1], 1)
        marks = app.call("GET", f"conversations/{conversation}/compactions")["items"]
        compacted = max((last_turn_of.get(mark["through_id"], -1) for mark in marks), default=-1)
        kept = [text for mark in marks for text in mark["kept"]]
        if way := figures.way_in(fact, asked, kept, said_in[fact.said] > compacted):
            ways[way] += 1
        else:
            missed.append(fact)
    print(
        f"Facts that reached the prompt: {ways.total()} of {len(script.facts)}, "
        f"{ways.total() / len(script.facts):.0%} (target: 90%); by way: {dict(ways)}"
    )
    for fact in missed:
        print(f"  missed: {fact.said!r}, asked as {fact.asked!r}")


if __name__ == "__main__":
    main()
