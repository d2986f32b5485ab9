"""Keeps control markers that people type from becoming control tokens.

A template mixes its own markers with the messages' text into one string. So markers in messages
are disguised before rendering. Afterwards the ones that remain are the template's: they are
renamed to secret aliases, the disguises come off, and the whole is encoded in one piece by a
tokenizer that knows control tokens only by their aliases.
"""

import re
import secrets
from collections.abc import Iterable
from typing import Any

import tokenizers

from inference.text.tokenizer import Tokenizer, encode_within

TAG = re.compile(r"<[^<>\s]+>|\[[A-Z_/]+\]")


class Markers:
    def __init__(self, tokenizer: Tokenizer, template_source: str) -> None:
        # Tags such as <tool_response> give a prompt its structure without being called special.
        control = {
            added.content: token
            for token, added in tokenizer.added.items()
            if added.special or (TAG.fullmatch(added.content) and added.content in template_source)
        }
        self._control = any_of(control)
        self._special = any_of(
            text for text, token in control.items() if token in tokenizer.special
        )

        self._secret = secrets.token_hex(12)  # letters and digits pass through any filter
        self._disguise = re.compile(f"{self._secret}x([0-9a-f]+)x")
        self._aliases = {text: f"{self._secret}y{token}y" for text, token in control.items()}

        original = tokenizer.backend
        self._backend = tokenizers.Tokenizer(original.model)  # shares the vocabulary
        self._backend.normalizer = original.normalizer
        self._backend.pre_tokenizer = original.pre_tokenizer
        renamed = {
            token: tokenizers.AddedToken(
                self._aliases.get(added.content, added.content),
                single_word=added.single_word,
                lstrip=added.lstrip,
                rstrip=added.rstrip,
                normalized=added.normalized,
            )
            for token, added in tokenizer.added.items()
        }
        self._backend.add_tokens(list(renamed.values()))
        self._true_ids = {
            self._backend.token_to_id(added.content): token for token, added in renamed.items()
        }

    def disguise(self, value: Any, *, model_wrote_it: bool = False) -> Any:
        """A copy of JSON-like data with no markers. The model's own <think> and the like stay."""
        if isinstance(value, str):
            markers = self._special if model_wrote_it else self._control
            return markers.sub(lambda match: f"{self._secret}x{match[0].encode().hex()}x", value)
        if isinstance(value, list):
            return [self.disguise(item) for item in value]
        if isinstance(value, dict):
            return {self.disguise(key): self.disguise(item) for key, item in value.items()}
        return value

    def reveal(self, text: str) -> str:
        return self._disguise.sub(lambda match: bytes.fromhex(match[1]).decode(), text)

    def encode(self, rendered: str, limit: int | None = None) -> list[int]:
        """The tokens of a rendered template. It has its own BOS if it wants one."""
        text = self.reveal(self._control.sub(lambda match: self._aliases[match[0]], rendered))
        tokens = encode_within(self._backend, text, limit, add_special_tokens=False)
        return [self._true_ids.get(token, token) for token in tokens]


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the texts that fits, and nothing if there are none."""
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")
