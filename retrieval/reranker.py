"""A cross-encoder, which reads a question and a passage together and says how well they fit."""

import logging
import math
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from typing import Any

from retrieval import loading

DEFAULT_MODEL = loading.MMARCO

_RETRY_SECONDS = 300
_TOKENS = 384
_THREADS = 6  # the person waits for every passage, so they are read side by side

logger = logging.getLogger(__name__)


class Reranker:
    """Making one costs nothing. Search does without it while it is missing or has no time."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model_name = model
        self._model: Any = None
        self._failed_at: float | None = None
        self._working = threading.Lock()
        self._readers = ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS), "reranker")

    @property
    def ready(self) -> bool:
        return self._model is not None

    def load(self) -> bool:
        """Blocks, perhaps for a download. False if there is no model to be had."""
        with self._working:
            is_due = self._failed_at is None or time.monotonic() - self._failed_at > _RETRY_SECONDS
            if self._model is None and is_due:
                try:
                    self._model = loading.load("CrossEncoder", self.model_name, max_length=_TOKENS)
                except Exception as error:  # noqa: BLE001 (the libraries raise all kinds)
                    logger.warning("The reranker %s cannot be loaded: %s", self.model_name, error)
                    self._failed_at = time.monotonic()
        return self.ready

    def scores(self, question: str, passages: Sequence[str], seconds: float) -> list[float]:
        """Log-odds that each answers the question, for as many of the first as there is time."""
        deadline = time.monotonic() + seconds
        if self._model is None or not self._working.acquire(timeout=seconds):
            return []
        try:
            # Singly, since a batch only adds padding. The tokenizer is not for two threads.
            pairs = [self._model.preprocess([(question, passage)]) for passage in passages]
            scores = list(self._readers.map(partial(self._score, deadline), pairs))
            return list(takewhile(lambda score: not math.isnan(score), scores))
        finally:
            self._working.release()

    def _score(self, deadline: float, pair: Any) -> float:
        """NaN once the time is up."""
        import torch

        if time.monotonic() > deadline:
            return math.nan
        with torch.inference_mode():
            return float(self._model(pair)["scores"].item())
