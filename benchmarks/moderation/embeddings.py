"""Embeds each text once, and keeps the vectors on disk."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from retrieval.embedder import Embedder, Vectors

_BATCH = 32


class CachedEmbedder:
    def __init__(self, path: Path, model: str):
        self._embedder = Embedder(model)
        self._store = sqlite3.connect(path, timeout=60)
        self._store.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector)")
        self._known = {
            text: np.frombuffer(vector, np.float32)
            for text, vector in self._store.execute("SELECT text, vector FROM vectors")
        }

    def __call__(self, texts: Sequence[str]) -> Vectors:
        # Sorted, so that a batch wastes little on padding.
        missing = sorted({text for text in texts if text not in self._known}, key=len)
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            vectors = dict(zip(batch, self._embedder.submit(batch).result(), strict=True))
            self._known.update(vectors)
            with self._store:
                self._store.executemany(
                    "INSERT OR REPLACE INTO vectors VALUES (?, ?)",
                    [(text, vector.tobytes()) for text, vector in vectors.items()],
                )
        return np.stack([self._known[text] for text in texts])
