"""From one row of logits to one token."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.ops import Backend, DeviceLogits, Draw, Drawn, Filters, Logits
from inference.request import Logprob, Request


@dataclass
class DeviceRow:
    """A row that stays on a GPU. A step draws from all its rows at once, ahead of their use."""

    logits: DeviceLogits
    index: int
    drawn: Drawn | None = None


Row = Logits | DeviceRow
Mask = NDArray[np.int32]  # one bit per token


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

    def draw(self, logits: Row, position: int, allowed: Mask | None = None) -> int:
        """Counts nothing."""
        if allowed is not None and not allowed.any():
            raise ValueError("The grammar allows no token here.")
        if isinstance(logits, DeviceRow):
            if logits.drawn is None:
                (logits.drawn,) = logits.logits.draw([self.plan(logits.index, position, allowed)])
            return logits.drawn.token
        if self._seen is not None:
            seen, penalty = np.fromiter(self._seen, np.intp), self._settings.repetition_penalty
            logits, values = logits.copy(), logits[seen]
            logits[seen] = np.where(values > 0, values / penalty, values * penalty)
        if self._offsets is not None:
            logits = logits + self._offsets
        if allowed is not None:
            bits = np.unpackbits(allowed.view(np.uint8), count=len(logits), bitorder="little")
            logits = np.where(bits.view(np.bool_), logits, np.float32(-np.inf))
        return self._backend.sample(logits, self._filters, self._key(position))

    def plan(
        self, row: int, position: int, allowed: Mask | None = None, after: Sequence[int] = ()
    ) -> Draw:
        """What `draw` would do once the tokens of `after` had been noted, for a GPU to do."""
        settings, repeated, offsets = self._settings, None, None
        if self._seen is not None:
            repeated = np.fromiter(self._seen.union(after), np.intp), settings.repetition_penalty
        if self._offsets is not None:
            tokens = np.fromiter(self._generated.union(settings.logit_bias, after), np.intp)
            values = self._offsets[tokens]
            for index, token in enumerate(after):
                values[tokens == token] -= self._penalty(token, after[:index])
            offsets = tokens, values
        key = self._key(position)
        return Draw(row, self._filters, key, repeated, offsets, allowed, None, settings.logprobs)

    def note(self, token: int) -> None:
        """Count a token that joined the output."""
        if self._seen is not None:
            self._seen.add(token)
        if self._offsets is not None:
            self._offsets[token] -= self._penalty(token)
            self._generated.add(token)

    def _penalty(self, token: int, unnoted: Sequence[int] = ()) -> float:
        first_time = token not in self._generated and token not in unnoted
        return self._settings.frequency_penalty + first_time * self._settings.presence_penalty

    def _key(self, position: int) -> int:
        if self._filters.temperature == 0:
            return 0
        digest = hashlib.blake2b(self._stream + b"%d" % position, digest_size=8).digest()
        return int.from_bytes(digest)


def plan_score(row: int, token: int, alternatives: int) -> Draw:
    return Draw(row, Filters(temperature=0), 0, token=token, alternatives=alternatives)


def score(logits: Row, token: int, alternatives: int) -> Logprob:
    if isinstance(logits, DeviceRow):
        drawn = logits.drawn
        if drawn is None or drawn.token != token or drawn.logprob is None:
            (drawn,) = logits.logits.draw([plan_score(logits.index, token, alternatives)])
        assert drawn.logprob is not None
        return Logprob(token, drawn.logprob, drawn.alternatives)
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
