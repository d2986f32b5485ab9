"""Sentence embeddings, from a model that loads on first use on threads of its own."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from retrieval import loading
from retrieval.pool import DaemonPool

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer
    from tokenizers import Tokenizer

DEFAULT_MODEL = loading.GRANITE
ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_PARAPHRASE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Vectors = NDArray[np.float32]
"""[texts, dimensions], each row of length one."""

_BATCH = 8
_THREADS = 4  # for what people wait for, such as the passages that moderation reads side by side
_RETRY_SECONDS = 300
_REMEMBERED = 256
_FRAME = 8  # tokens: the special ones, and more for a word that was cut in two

logger = logging.getLogger(__name__)


class EmbedderUnavailableError(Exception):
    """The model could not be downloaded or loaded."""


@dataclass(frozen=True)
class TextSlice:
    text: str
    tokens: int


@dataclass(frozen=True)
class InputLimit:
    """How much the model reads. Of a longer text it drops the end."""

    limit: int  # tokens, less the special ones
    count: Callable[[str], int]  # for any thread


class Embedder:
    """Making one costs nothing: torch is imported, and the model read, by the first request."""

    def __init__(self, model: str = DEFAULT_MODEL, clock: Callable[[], float] = time.monotonic):
        self.model_name = model
        self._clock = clock
        self._model: SentenceTransformer | None = None
        self._failure: tuple[float, str] | None = None
        self._was_missing = False  # at that failure
        self._recent: dict[int, Vectors] = {}  # by the hash of a text
        self._lock = threading.Lock()  # for those, and for the tokenizer
        self._awaited = DaemonPool("embedder", min(os.cpu_count() or 1, _THREADS))
        self._background = DaemonPool("background embedder", 1)

    @property
    def ready(self) -> bool:
        return self._model is not None

    def submit(self, texts: Sequence[str], *, background: bool = False) -> Future[Vectors]:
        """Never blocks. The future fails with EmbedderUnavailableError if there is no model."""
        if background:
            return self._background.submit(lambda: self._encode(texts))
        return self._awaited.submit(lambda: self._encode_and_remember(texts))

    def submit_cached(self, text: str) -> Future[Vectors]:
        """Like `submit([text])`, but free for a text that was just embedded.

        Only for a message that moderation has read, or the speed would tell what others asked.
        """

        def work() -> Vectors:
            known = self._recent.get(hash(text))
            return self._encode([text]) if known is None else known[None]

        return self._awaited.submit(work)

    def split(self, text: str) -> Future[list[TextSlice]]:
        """A text in passages that the model reads whole: of a longer one it drops the end."""
        return self._background.submit(lambda: self._split(text))

    def input_limit(self) -> InputLimit:
        """Waits for the model."""
        return self._background.submit(lambda: self._input_limit).result()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """For background work: waits for the model, and holds up no question."""
        batches = [
            self.submit(texts[start : start + _BATCH], background=True)
            for start in range(0, max(len(texts), 1), _BATCH)
        ]
        return np.concatenate([batch.result() for batch in batches])

    def _encode_and_remember(self, texts: Sequence[str]) -> Vectors:
        vectors = self._encode(texts)
        with self._lock:
            for text, vector in zip(texts[:_BATCH], vectors, strict=False):
                self._recent[hash(text)] = vector.copy()
            while len(self._recent) > _REMEMBERED:
                del self._recent[next(iter(self._recent))]
        return vectors

    def _encode(self, texts: Sequence[str]) -> Vectors:
        model = self._loaded()
        if not texts:
            return np.empty((0, model.get_embedding_dimension() or 0), np.float32)
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        return np.concatenate([self._forward(model, batch) for batch in batches])

    def _forward(self, model: "SentenceTransformer", texts: Sequence[str]) -> Vectors:
        """What `encode` does with a batch. That also walks every layer twice, which is slow."""
        import torch

        prompt = model.prompts.get(model.default_prompt_name or "")
        with self._lock:
            features = model.preprocess(list(texts), prompt=prompt)
        with torch.inference_mode():
            vectors = model(features)["sentence_embedding"]
            return np.asarray(torch.nn.functional.normalize(vectors.float()), np.float32)

    def _split(self, text: str) -> list[TextSlice]:
        model = self._loaded()
        encoded = self._untruncated.encode(text, add_special_tokens=False)
        starts = [start for start, _ in encoded.offsets]
        firsts = range(0, max(len(starts), 1), size := model.max_seq_length - _FRAME)
        edges = [0, *(starts[first] for first in firsts[1:]), len(text)]
        return [
            TextSlice(text[start:end], min(size, len(starts) - first))
            for first, (start, end) in zip(firsts, pairwise(edges), strict=True)
        ]

    @cached_property
    def _input_limit(self) -> InputLimit:
        tokenizer = self._untruncated
        limit = self._loaded().max_seq_length - tokenizer.num_special_tokens_to_add(False)
        return InputLimit(limit, lambda text: len(tokenizer.encode(text, add_special_tokens=False)))

    @cached_property
    def _untruncated(self) -> "Tokenizer":
        """The model's own is set to cut and pad anew for each batch. They share the vocabulary."""
        from tokenizers import Tokenizer

        model = self._loaded()
        with self._lock:
            own = model.tokenizer.backend_tokenizer
            tokenizer = Tokenizer(own.model)
            for step in ("normalizer", "pre_tokenizer", "post_processor"):
                setattr(tokenizer, step, getattr(own, step))
            tokenizer.add_tokens(list(own.get_added_tokens_decoder().values()))
        return tokenizer

    def _loaded(self) -> "SentenceTransformer":
        with self._lock:
            return self._model if self._model is not None else self._load_if_due()

    def _load_if_due(self) -> "SentenceTransformer":
        has_arrived = self._was_missing and not loading.is_missing(self.model_name)
        if self._failure and self._clock() < self._failure[0] and not has_arrived:
            raise EmbedderUnavailableError(self._failure[1])
        try:
            self._model = _load(self.model_name)
        except Exception as error:
            cause = f"The embedding model {self.model_name} cannot be loaded: {error}"
            self._was_missing = loading.is_missing(self.model_name)
            if self._was_missing:
                cause += f" {loading.how_to_get(self.model_name)}"
            logger.warning("%s", cause)
            self._failure = (self._clock() + _RETRY_SECONDS, cause)
            raise EmbedderUnavailableError(cause) from error
        return self._model


def _load(name: str) -> "SentenceTransformer":
    model: SentenceTransformer = loading.load("SentenceTransformer", name)
    return model


def model_for(setting: str | None) -> str:
    """What HEARTH_EMBEDDER names."""
    return _PARAPHRASE_MODEL if setting == "multilingual" else setting or DEFAULT_MODEL


def mean(vectors: Iterable[Vectors], slices: Sequence[TextSlice]) -> Vectors:
    """One vector for a text, from those of its slices."""
    weighted = [row * max(each.tokens, 1) for row, each in zip(vectors, slices, strict=True)]
    total: Vectors = np.sum(weighted, axis=0)
    return total / np.linalg.norm(total)
