"""Internal: the entailment model's process. It answers each line of JSON with another."""

import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from tokenizers import Tokenizer

from retrieval.support.deberta import Deberta

_NICENESS = 2  # Replies come first.


def load(folder: Path) -> Callable[[str, str], list[float]]:
    """Gives, for a premise and a claim, the log-odds of entailment and of contradiction."""
    model = Deberta(folder)
    wanted = [model.labels.index(label) for label in ("entailment", "contradiction")]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()

    def read(premise: str, claim: str) -> list[float]:
        tokens = tokenizer.encode(premise, claim).ids
        if len(tokens) > model.longest:  # what was cut off might reverse the rest
            return [0.0, 0.0]
        chances = model.logits(tokens).double().softmax(-1)
        return [float(chance) for chance in chances[wanted].logit(1e-9)]

    return read


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends with its parent.
    os.nice(_NICENESS)
    torch.set_num_threads(1)
    try:
        read = load(folder)
    except Exception as error:  # noqa: BLE001 (the parent raises it)
        print(json.dumps(str(error).partition("\n")[0]), flush=True)
        return
    for line in sys.stdin:
        print(json.dumps(read(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
