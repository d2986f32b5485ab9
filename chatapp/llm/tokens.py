"""Counting tokens: exactly through the engine, or by estimate where it has no tokenizer."""

import re

from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.client import BadRequestError
from inference.protocol import TokenizeRequest

_PIECE = re.compile(r" ?[a-z]{1,3}| {2,4}| ?[^\d\s]|.", re.DOTALL)


def at_most(text: str) -> int:
    """An estimate that errs high, even for a small vocabulary.

    It counts a token for every three small letters, for each capital, digit and sign, and for each
    byte after the first of a character outside ASCII.
    """
    pieces = len(_PIECE.findall(text))
    if text.isascii():
        return pieces
    ascii_characters = len(text.encode("ascii", "ignore"))
    wide_characters = len(text) - ascii_characters
    return pieces + len(text.encode()) - ascii_characters - 2 * wide_characters


def about(text: str) -> int:
    """A likely count, for dividing a prompt into parts. The whole is then counted exactly."""
    return (2 * at_most(text) + 2) // 3


async def count_tokens(text: str, model: ModelCard) -> int:
    if not text:
        return 0
    request = TokenizeRequest(model=model.id, prompt=text, add_special_tokens=False)
    try:
        return (await engine.client_for(model).tokenize(request)).count
    except BadRequestError:  # a server without a tokenizer
        return at_most(text)
