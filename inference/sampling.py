"""From one row of logits to one token."""

import hashlib
import secrets
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.ops import Backend, Filters, Logits
from inference.request import Logprob, Request


class Sampler:
    """One sequence's settings, and the counts that its penalties need.

    Randomness is keyed on seed, choice and position. A token therefore does not depend on the
    batch, or on whether it was drafted, and a request without a seed simply gets a random one.
    """

    def __init__(self, request: Request, vocab_size: int, backend: Backend) -> None:
        self._settings = settings = request.sampling
        self._backend = backend
        self._filters = Filters(
            settings.temperature, settings.top_k, settings.top_p, settings.min_p
        )
        seed = secrets.randbits(128) if settings.seed is None else settings.seed
        self._stream = f"{seed}:{request.choice}:".encode()
        self._generated: set[int] = set()
        self._seen = set(request.prompt) if settings.repetition_penalty != 1 else None
        self._offsets: Logits | None = None
        if settings.logit_bias or settings.presence_penalty or settings.frequency_penalty:
            self._offsets = np.zeros(vocab_size, np.float32)
            self._offsets[list(settings.logit_bias)] = list(settings.logit_bias.values())

    def draw(self, logits: Logits, position: int, allowed: NDArray[np.int32] | None = None) -> int:
        """`allowed` has one bit per token. Changes nothing."""
        if self._seen is not None:
            seen, penalty = np.fromiter(self._seen, np.intp), self._settings.repetition_penalty
            logits, values = logits.copy(), logits[seen]
            logits[seen] = np.where(values > 0, values / penalty, values * penalty)
        if self._offsets is not None:
            logits = logits + self._offsets
        if allowed is not None:
            bits = np.unpackbits(allowed.view(np.uint8), count=len(logits), bitorder="little")
            if not bits.any():
                raise ValueError("The grammar allows no token here.")
            logits = np.where(bits.view(np.bool_), logits, np.float32(-np.inf))
        key = 0
        if self._filters.temperature > 0:
            digest = hashlib.blake2b(self._stream + b"%d" % position, digest_size=8).digest()
            key = int.from_bytes(digest)
        return self._backend.sample(logits, self._filters, key)

    def note(self, token: int) -> None:
        """Count a token that joined the output."""
        if self._seen is not None:
            self._seen.add(token)
        if self._offsets is not None:
            first_time = token not in self._generated
            penalty = (
                self._settings.frequency_penalty + first_time * self._settings.presence_penalty
            )
            self._offsets[token] -= penalty
            self._generated.add(token)


def score(logits: Logits, token: int, alternatives: int) -> Logprob:
    peak = logits.max()
    offset = float(peak) + float(np.log(np.exp(logits - peak).sum()))
    best: Iterable[int] = ()
    if count := min(alternatives, len(logits)):
        top = np.argpartition(logits, -count)[-count:].tolist()
        best = sorted(top, key=lambda each: (-logits[each], each))
    return Logprob(
        token,
        float(logits[token]) - offset,
        tuple((each, float(logits[each]) - offset) for each in best),
    )
