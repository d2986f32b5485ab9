"""Holds the engine's sampling to a grammar, through llguidance."""

import copy
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper
from numpy.typing import NDArray

from inference.request import GrammarError
from inference.text.tokenizer import Tokenizer

_LIMITS = LLParserLimits(verbose_errors=False)  # the verbose ones quote the reply
_MOST_FORCED = 1 << 16  # tokens in a row. A schema can require itself
# Errors point into our grammar, which the client has never seen.
_PLACE_IN_GRAMMAR = re.compile(
    r"^at \d+\(\d+\): |failed to compile JSON schema: |\n\s+\d+ \|(?s:.*)|<non-verbose/>"
)


class GrammarConstraint:
    """One choice's place in a grammar. See `inference.request.Constraint`."""

    def __init__(
        self, matcher: LLMatcher, size: int, words: int, stop_token: int, fast_forward: bool
    ) -> None:
        self.size = size  # of the grammar, in characters
        self._matcher = matcher
        self._words = words
        self._stop_token = stop_token
        self._fast_forward = fast_forward
        self._opening: Sequence[int] = ()
        self._check()

    def open(self) -> None:
        """Take the forced opening and the first mask, which can be slow and can fail.

        Copies inherit both, so neither is worked out on the engine's thread for every choice.
        """
        self._opening = self._take_forced()
        self.allowed()

    def copy(self) -> "GrammarConstraint":
        twin = copy.copy(self)
        twin._matcher = self._matcher.deep_copy()
        return twin

    def skip(self, tokens: Sequence[int]) -> bool:
        """Take tokens that are already in the prompt. False if the grammar does not allow them."""
        return self._matcher.try_consume_tokens(list(tokens)) == len(tokens)

    def allowed(self) -> NDArray[np.int32]:
        mask = self._matcher.compute_bitmask()
        self._check()
        return np.frombuffer(bytearray(mask), np.int32)[: self._words]

    def advance(self, token: int) -> Sequence[int]:
        was_complete = self._matcher.is_stopped()
        self._matcher.consume_token(token)
        self._check()
        if was_complete or self._matcher.stop_reason() == "EndOfSentence":
            return ()
        return self._take_forced()

    def begin(self) -> Sequence[int]:
        return self._opening

    def _take_forced(self) -> Sequence[int]:
        if not self._fast_forward:
            return ()
        forced: list[int] = []
        while not self._matcher.is_stopped() and (tokens := self._matcher.compute_ff_tokens()):
            self._matcher.consume_tokens(tokens)
            forced += tokens
            if len(forced) > _MOST_FORCED:
                raise GrammarError("it leaves the model no choice for too long, or for ever")
        self._check()
        return [*forced, self._stop_token] if self._matcher.is_stopped() else forced

    def _check(self) -> None:
        if self._matcher.is_error():
            raise GrammarError(_PLACE_IN_GRAMMAR.sub("", self._matcher.get_error()).strip())


class GrammarCompiler:
    def __init__(
        self,
        tokenizer: Tokenizer,
        vocab_size: int,
        markers: frozenset[int],
        stop_tokens: frozenset[int],
        *,
        fast_forward: bool,
    ) -> None:
        """Special tokens and `markers` match only where a grammar names them by number."""
        self._vocabulary = _Vocabulary(tokenizer, vocab_size, markers, stop_tokens)
        self._stop_tokens = sorted(token for token in stop_tokens if token < vocab_size)
        self._words = (vocab_size + 31) // 32
        self._fast_forward = fast_forward

    def compile(self, grammar: str) -> GrammarConstraint:
        if not self._stop_tokens:
            raise GrammarError("the model has no end-of-text token to finish with")
        matcher = LLMatcher(self._trie, grammar, log_level=0, limits=_LIMITS)
        return GrammarConstraint(
            matcher, len(grammar), self._words, self._stop_tokens[0], self._fast_forward
        )

    @cached_property
    def _trie(self) -> LLTokenizer:
        """Built on first use, since many engines never see a grammar."""
        return LLTokenizer(TokenizerWrapper(self._vocabulary), eos_token=self._stop_tokens)


class _Vocabulary:
    """Our tokenizer as llguidance wants it. Its own would read markers in a schema as tokens."""

    bos_token_id = None

    def __init__(
        self, tokenizer: Tokenizer, vocab_size: int, markers: frozenset[int], stops: frozenset[int]
    ) -> None:
        self._tokenizer = tokenizer
        self.tokens = [tokenizer.piece(token) for token in range(vocab_size)]
        self.eos_token_id = min(stops, default=0)
        special = tokenizer.special | stops | markers
        self.special_token_ids = sorted(token for token in special if token < vocab_size)

    def __call__(self, text: bytes) -> list[int]:
        return self._tokenizer.encode_fragment(text.decode())
