"""Reading what a model wrote."""

import re
from collections.abc import Callable

import regex

from retrieval.terms import STOP, sentences

_ENDS_SENTENCE = regex.compile(rf'{STOP}|["”]')

_CODE_OR_REASONING = re.compile(
    r"^ {0,3}(?P<fence>`{3,}(?=[^`\n]*$)|~{3,}).*?(?:^ {0,3}(?P=fence)|\Z)"
    r"|(?:\A\s*|^[ \t]*)<think>(?P<reasoning>.*?)(?:</think>\s*|\Z)",
    re.DOTALL | re.MULTILINE,
)


def replace_reasoning(reply: str, replacement: Callable[[str], str]) -> str:
    """A reply may reason again after each tool's result. Tags in a code block are only text."""
    return _CODE_OR_REASONING.sub(
        lambda match: match[0] if match["fence"] else replacement(match["reasoning"]), reply
    )


def without_reasoning(reply: str) -> str:
    return replace_reasoning(reply, lambda _: "")


def tidy(written: str) -> str:
    """One line without reasoning, and without a last sentence that the token limit cut off."""
    text = " ".join(re.sub(r"(?s)<think>.*?(</think>|\Z)", "", written).split())
    spans = sentences(text)
    if len(spans) > 1 and not _ENDS_SENTENCE.match(text[-1]):
        return text[: spans[-2][1]]
    return text
