"""The embedder that moderation, recall and the answer cache share."""

from retrieval.embedder import Embedder

default = Embedder()
