"""Tokens to text, one at a time."""

import codecs

from inference.text.tokenizer import Tokenizer

_Utf8Decoder = codecs.getincrementaldecoder("utf-8")


class Detokenizer:
    """Holds back the bytes of a character until it is whole, so half of one never ends a reply."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        hidden: frozenset[int],
        *,
        starts_text: bool = False,
        lead: str = "",
    ) -> None:
        """`lead` is the space that a template would put before the text, which is not its own."""
        self._tokenizer = tokenizer
        self._hidden = hidden
        self._decoder = _Utf8Decoder("replace")
        self._drop_space = starts_text and (tokenizer.adds_leading_space or lead == " ")

    def feed(self, token: int) -> str:
        if token in self._hidden:
            return ""
        piece = self._tokenizer.piece(token)
        if self._drop_space:
            piece, self._drop_space = piece.removeprefix(b" "), False
        return self._decoder.decode(piece)
