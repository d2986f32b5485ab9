"""Sentence embeddings, from a model that loads on first use on a thread of its own."""

import copy
import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Vectors = NDArray[np.float32]
"""[texts, dimensions], each row of length one."""

_Result = TypeVar("_Result")

# Small, so that a question never waits long behind background work.
_BATCH = 8
_RETRY_SECONDS = 300
_REMEMBERED = 256
_FRAME = 8  # tokens: the special ones, and more for a word that was cut in two

logger = logging.getLogger(__name__)


class EmbedderUnavailableError(Exception):
    """The model could not be downloaded or loaded."""


@dataclass(frozen=True)
class Passage:
    text: str
    tokens: int


@dataclass(frozen=True)
class Window:
    """How much the model reads. Of a longer text it drops the end."""

    limit: int  # tokens, less the special ones
    count: Callable[[str], int]  # for any thread


@dataclass(order=True)
class _Task:
    background: bool
    arrival: int
    work: Callable[[], Any] = field(compare=False)
    result: Future[Any] = field(compare=False, default_factory=Future)


class Embedder:
    """Making one costs nothing: torch is imported, and the model read, by the first request."""

    def __init__(self, model: str = DEFAULT_MODEL, clock: Callable[[], float] = time.monotonic):
        self.model_name = model
        self._clock = clock
        self._model: SentenceTransformer | None = None
        self._failure: tuple[float, str] | None = None
        self._tasks: queue.PriorityQueue[_Task] = queue.PriorityQueue()
        self._recent: dict[int, Vectors] = {}  # by the hash of a text; only the thread uses it
        self._arrivals = count()
        self._starting = threading.Lock()
        # A daemon, unlike a pool's thread, lets the process exit in the middle of a download.
        self._thread = threading.Thread(target=self._serve, name="embedder", daemon=True)

    @property
    def ready(self) -> bool:
        return self._model is not None

    def submit(self, texts: Sequence[str], *, background: bool = False) -> Future[Vectors]:
        """Never blocks. The future fails with EmbedderUnavailableError if there is no model."""
        encode = self._encode if background else self._encode_and_remember
        return self._queue(lambda: encode(texts), background)

    def again(self, text: str) -> Future[Vectors]:
        """Like `submit([text])`, but free for a text that was just submitted.

        Only for a message that moderation has read, or the speed would tell what others asked.
        """

        def work() -> Vectors:
            known = self._recent.get(hash(text))
            return self._encode([text]) if known is None else known[None]

        return self._queue(work, background=False)

    def cut(self, text: str) -> Future[list[Passage]]:
        """A text in passages that the model reads whole: of a longer one it drops the end."""
        return self._queue(lambda: self._cut(text), background=True)

    def window(self) -> Window:
        """Waits for the model."""
        return self._queue(lambda: self._window, background=True).result()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """For background work: waits for the model, and lets submitted questions go first."""
        batches = [
            self.submit(texts[start : start + _BATCH], background=True)
            for start in range(0, max(len(texts), 1), _BATCH)
        ]
        return np.concatenate([batch.result() for batch in batches])

    def _queue(self, work: Callable[[], _Result], background: bool) -> Future[_Result]:
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()
        task = _Task(background, next(self._arrivals), work)
        self._tasks.put(task)
        return task.result

    def _serve(self) -> None:
        while True:
            task = self._tasks.get()
            if not task.result.set_running_or_notify_cancel():
                continue
            try:
                task.result.set_result(task.work())
            except Exception as error:  # noqa: BLE001 (the future raises it again)
                task.result.set_exception(error)

    def _encode_and_remember(self, texts: Sequence[str]) -> Vectors:
        vectors = self._encode(texts)
        for text, vector in zip(texts[:_BATCH], vectors, strict=False):
            self._recent[hash(text)] = vector.copy()
        while len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return vectors

    def _encode(self, texts: Sequence[str]) -> Vectors:
        model = self._loaded()
        if not texts:
            return np.empty((0, model.get_embedding_dimension() or 0), np.float32)
        if len(texts) <= _BATCH and not model.default_prompt_name:
            return _forward(model, texts)
        vectors = model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)

    def _cut(self, text: str) -> list[Passage]:
        model = self._loaded()
        encoded = model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        starts = [start for start, _ in encoded["offset_mapping"]]
        firsts = range(0, max(len(starts), 1), size := model.max_seq_length - _FRAME)
        edges = [0, *(starts[first] for first in firsts[1:]), len(text)]
        return [
            Passage(text[start:end], min(size, len(starts) - first))
            for first, (start, end) in zip(firsts, pairwise(edges), strict=True)
        ]

    @cached_property
    def _window(self) -> Window:
        model = self._loaded()
        # A copy, since the model's own is set to cut and pad anew for each batch.
        tokenizer = copy.deepcopy(model.tokenizer.backend_tokenizer)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        limit = model.max_seq_length - tokenizer.num_special_tokens_to_add(False)
        return Window(limit, lambda text: len(tokenizer.encode(text, add_special_tokens=False)))

    def _loaded(self) -> "SentenceTransformer":
        if self._model is not None:
            return self._model
        if self._failure and self._clock() < self._failure[0]:
            raise EmbedderUnavailableError(self._failure[1])
        try:
            model = _load(self.model_name).eval()
            _fuse(model)
            self._model = model
        except Exception as error:
            cause = f"The embedding model {self.model_name} cannot be loaded: {error}"
            logger.warning("%s", cause)
            self._failure = (self._clock() + _RETRY_SECONDS, cause)
            raise EmbedderUnavailableError(cause) from error
        return self._model


def _forward(model: "SentenceTransformer", texts: Sequence[str]) -> Vectors:
    """What `encode` does with one batch. It also walks every layer twice, which a message feels."""
    import torch

    with torch.inference_mode():
        vectors = model(model.preprocess(list(texts)))["sentence_embedding"]
        return np.asarray(torch.nn.functional.normalize(vectors.float()), np.float32)


def _fuse(model: "SentenceTransformer") -> None:
    from retrieval.fused import fuse

    fuse(model)


def _load(name: str) -> "SentenceTransformer":
    import torch
    from huggingface_hub import try_to_load_from_cache
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    # The engine's threads have the cores; a second thread here would only contend with them.
    torch.set_num_threads(1)
    # Given a hub name, the libraries contact the hub even when told to use local files only.
    cached = None if Path(name).is_dir() else try_to_load_from_cache(name, "modules.json")
    if isinstance(cached, str):
        try:
            return SentenceTransformer(
                str(Path(cached).parent), device="cpu", local_files_only=True
            )
        except (OSError, ValueError, TypeError) as error:
            logger.info("The cached copy of %s is not whole: %s", name, error)
    return SentenceTransformer(name, device="cpu")
