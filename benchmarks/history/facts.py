"""Which facts outlive a compaction of the whole script, by the app's own keeping and recall.

No chat model takes part, so there is neither a summary nor a judge to help.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

from benchmarks.history.offline import set_up_django
from benchmarks.history.script import SCRIPTS, Fact, Script
from retrieval.embedder import Embedder

_COLUMNS = {
    "facts": "Facts",
    "kept": "Kept",
    "reached": "Kept or recalled",
    "recalled": "By recall alone",
    "across": "The same, asked in English",
    "corrections": "Corrections",
    "stale": "Shown uncorrected",
    "filler": "Other messages",
    "needless": "That recall something",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history.facts", description=__doc__)
    parser.add_argument("scripts", nargs="*", type=Path, default=sorted(SCRIPTS.glob("held_out*")))
    parser.add_argument("--context", type=int, default=2048)
    options = parser.parse_args()
    set_up_django()
    embedder = Embedder()
    print("| Script |", " | ".join(_COLUMNS.values()), "|")
    for path in options.scripts:
        counts = measure(Script.model_validate_json(path.read_bytes()), embedder, options.context)
        print(f"| {path.stem} |", " | ".join(str(counts[name]) for name in _COLUMNS), "|")


def measure(script: Script, embedder: Embedder, context: int) -> Counter[str]:
    from chatapp.conversations.models import Message, Role
    from chatapp.history import recall, statements
    from chatapp.history.archive import Archive
    from chatapp.history.budget import ContextBudget
    from chatapp.history.passages import passages

    said = [
        Message(role=Role.USER, content=text, depth=2 * turn)
        for turn, text in enumerate(script.messages())
    ]
    archive, depth, budget = Archive(uuid4()), said[-1].depth, ContextBudget(context)
    archive.extend(said)
    for message in said:
        archive.add_vectors(message.id, embedder.embed([each.text for each in passages(message)]))
    kept = statements.keep(statements.candidates(archive, depth), {}, budget.kept)

    def recalled(asked: str, shown: Sequence[str] = ()) -> list[str]:
        return recall.search(archive, depth, asked, embedder.embed([asked]), shown, budget.recalled)

    counts = Counter(facts=len(script.facts), filler=len(script.filler))
    counts["needless"] = sum(bool(recalled(text, kept)) for text in script.filler)
    for fact in script.facts:
        prompt, alone = [*kept, *recalled(fact.asked, kept)], recalled(fact.asked)
        counts["kept"] += holds(fact, kept)
        counts["reached"] += holds(fact, prompt)
        counts["recalled"] += holds(fact, alone)
        counts["across"] += holds(fact, recalled(fact.in_english or fact.asked))
        counts["corrections"] += bool(fact.corrects)
        counts["stale"] += is_stale(fact, prompt) or is_stale(fact, alone)
    return counts


def holds(fact: Fact, texts: Sequence[str]) -> bool:
    has_answer = any(fact.answer.casefold() in text.casefold() for text in texts)
    return has_answer and not is_stale(fact, texts)


def is_stale(fact: Fact, texts: Sequence[str]) -> bool:
    """Whether the last word on it is the statement that was corrected."""
    _, error, after = "\n".join(texts).rpartition(fact.corrects or "\0")
    return bool(error) and fact.answer not in after


if __name__ == "__main__":
    main()
