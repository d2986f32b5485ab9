"""The search index: Qdrant, as a library or as a server. It holds vectors and ids, and no text."""

from retrieval.index.base import Index, IndexUnavailableError, Point

__all__ = ["Index", "IndexUnavailableError", "Point"]
