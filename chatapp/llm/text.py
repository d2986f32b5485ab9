"""Reading what a model wrote."""

import re

from retrieval.terms import sentences

_SENTENCE_ENDS = tuple('.!?。！？"”')

_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


def without_reasoning(reply: str) -> str:
    return _REASONING.sub("", reply)


def tidy(written: str) -> str:
    """One line without reasoning, and without a last sentence that the token limit cut off."""
    text = " ".join(re.sub(r"(?s)<think>.*?(</think>|\Z)", "", written).split())
    spans = sentences(text)
    if len(spans) > 1 and not text.endswith(_SENTENCE_ENDS):
        return text[: spans[-2][1]]
    return text
