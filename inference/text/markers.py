"""Keeps control markers that people type from becoming control tokens.

A template mixes its own markers with the messages' text into one string. So markers in messages
are disguised before rendering. Afterwards the ones that remain are the template's: they are
renamed to secret aliases, the disguises come off, and the whole is encoded in one piece by a
tokenizer that knows control tokens only by their aliases.
"""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

import tokenizers

from inference.text.tokenizer import Tokenizer, encode_within

TAG = re.compile(r"<[^<>\s]+>|\[[A-Z_/]+\]")
# What a template looks for in a message: Qwen cuts one at "</think>", and SmolLM3 obeys "/think".
_SOUGHT = re.compile(rf"""["']({TAG.pattern}|/[a-z_]+)["']""")
_UNFINISHED = r"[<\[](?=[^\s<>\[\]]{0,40}\s*\Z)"  # the template's next words could finish it


class Markers:
    def __init__(
        self, tokenizer: Tokenizer, template_source: str, reply_marks: Collection[str] = ()
    ) -> None:
        """`reply_marks` are those that the model writes, which its template may never name."""
        self.sought = frozenset(_SOUGHT.findall(template_source))
        # Tags such as <tool_response> give a prompt its structure without being called special.
        control = {
            added.content: token
            for token, added in tokenizer.added.items()
            if added.special
            or added.content in reply_marks
            or (
                TAG.fullmatch(added.content)
                and ("|" in added.content or added.content in template_source)
            )
        }
        reserved = {
            text for text, token in control.items() if token in tokenizer.special or "|" in text
        }
        reserved.update(self.sought, reply_marks)
        self._reserved = re.compile(f"{any_of(reserved).pattern}|{_UNFINISHED}")
        self._any = re.compile(f"{any_of(reserved | control.keys()).pattern}|{_UNFINISHED}")

        # Letters and digits pass through any filter, though perhaps in capitals. What a template
        # has seen might show in a prompt, so the aliases have a secret of their own.
        self._secret, alias_secret = secrets.token_hex(12), secrets.token_hex(12)
        self._disguise = re.compile(f"{self._secret}x((?:[0-9a-f]{{2}})+)x", re.IGNORECASE)
        self._anchor = re.compile(f"{self._secret}z([0-9]+)z", re.IGNORECASE)
        self._control = re.compile(f"{any_of(control).pattern}|{self._anchor.pattern}")
        self._aliases = {text: f"{alias_secret}y{token}y" for text, token in control.items()}

        original = tokenizer.backend
        self._backend = tokenizers.Tokenizer(original.model)  # shares the vocabulary
        self._backend.normalizer = original.normalizer
        self._backend.pre_tokenizer = original.pre_tokenizer
        renamed = {
            token: tokenizers.AddedToken(
                self._aliases.get(added.content, added.content),
                single_word=added.single_word and added.content not in control,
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
        self._tokenizer = tokenizer
        self._control_ids = frozenset(control.values())
        # A Unigram vocabulary also finds its control tokens in plain text.
        unknown = getattr(original.model, "unk_token", None) or "<unk>"
        self._spellable = frozenset(
            token
            for text, token in control.items()
            if text != unknown and original.model.token_to_id(text) == token
        )

    def disguise(self, value: Any, *, model_wrote_it: bool = False) -> Any:
        """A copy of JSON-like data with no markers. Tags that only the model heeds may stay."""
        if isinstance(value, str):
            markers = self._reserved if model_wrote_it else self._any
            return markers.sub(lambda match: f"{self._secret}x{match[0].encode().hex()}x", value)
        if isinstance(value, list):
            return [self.disguise(item) for item in value]
        if isinstance(value, dict):
            return {self.disguise(key): self.disguise(item) for key, item in value.items()}
        return value

    def anchor(self, number: int) -> str:
        """Marks a place in a message, to be found again in the rendered text. It has no tokens."""
        return f"{self._secret}z{number}z"

    def anchors(self, rendered: str) -> dict[int, int]:
        """Where each first stands."""
        places: dict[int, int] = {}
        for match in self._anchor.finditer(rendered):
            places.setdefault(int(match[1]), match.start())
        return places

    def reveal(self, text: str) -> str:
        text = self._anchor.sub("", text)
        return self._disguise.sub(lambda match: bytes.fromhex(match[1]).decode(), text)

    def encode(self, rendered: str, limit: int | None = None) -> list[int]:
        """The tokens of a rendered template. It has its own BOS if it wants one."""
        aliased = self._control.sub(lambda match: self._aliases.get(match[0], ""), rendered)
        tokens = encode_within(self._backend, self.reveal(aliased), limit, add_special_tokens=False)
        if not self._spellable.isdisjoint(tokens):
            tokens = list(self._spelled_out(tokens))
        return [self._true_ids.get(token, token) for token in tokens]

    def ends(self, rendered: str, tokens: list[int], stop_tokens: Collection[int]) -> list[int]:
        """How many tokens there are up to the end of each anchor's turn.

        That is its stop token or, where it has none, the first control token after the anchor.
        Control tokens are counted, as they are the same in the text and in any tokenization.
        """
        places = [at for at, token in enumerate(tokens) if token in self._control_ids]
        passed, counts = 0, []
        for match in self._control.finditer(rendered):
            if match[0] in self._aliases:
                passed += 1
            else:
                counts.append(passed)
        following = (places[start:stop] for start, stop in pairwise([*counts, passed]))
        return [
            1 + next((at for at in between if tokens[at] in stop_tokens), between[0])
            for between in following
            if between
        ]

    def _spelled_out(self, tokens: list[int]) -> Iterator[int]:
        for token in tokens:
            if token in self._spellable:
                for character in self._tokenizer.added[token].content:
                    yield from self._tokenizer.encode_fragment(character)
            else:
                yield token


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the texts that fits, and nothing if there are none."""
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")
