"""The compacted part of a branch, searchable by words and by meaning.

It is built from the messages, kept in the process, and extended at each compaction, so that a
turn pays for one look-up and not for reading the conversation again.
"""

import math
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from chatapp.conversations.models import Message
from chatapp.conversations.tree import branch
from chatapp.history import embeddings
from chatapp.history.passages import MessageChunk, passages
from chatapp.policies import imported
from retrieval.embedder import Vectors
from retrieval.terms import terms

_MESSAGES = 5000  # how far back a branch is read when the process first meets it
_CACHED_ARCHIVES = 256
_CACHED_PASSAGES = 100_000


class Archive:
    """It only grows, and may reach further than a reader wants: each says how deep to look."""

    def __init__(self, conversation_id: UUID) -> None:
        self.conversation_id = conversation_id
        self.lock = threading.RLock()
        self.passages: list[MessageChunk] = []
        self.end: tuple[UUID, int] | None = None  # the id and depth of its last message
        self._rows: dict[UUID, range] = {}
        self._postings: dict[str, list[int]] = defaultdict(list)
        self._depths = np.zeros(0, np.int64)
        self._is_statement = np.zeros(0, np.bool_)
        self._vectors: Vectors | None = None  # a row of zeros where there is none yet
        self._unembedded: dict[UUID, int] = {}  # to depth

    def __contains__(self, message_id: UUID) -> bool:
        return message_id in self._rows

    def extend(self, messages: Sequence[Message]) -> None:
        for message in imported.redacted(messages):
            first = len(self.passages)
            for passage in passages(message):
                for term in set(terms(passage.text)):
                    self._postings[term].append(len(self.passages))
                self.passages.append(passage)
            self._rows[message.id] = range(first, len(self.passages))
            self._unembedded[message.id] = message.depth
            self.end = (message.id, message.depth)
        self._depths = np.array([passage.depth for passage in self.passages], np.int64)
        self._is_statement = np.array([passage.is_statement for passage in self.passages], np.bool_)

    def eligible(self, depth: int, *, statements_only: bool) -> NDArray[np.bool_]:
        reached = self._depths <= depth
        return reached & self._is_statement if statements_only else reached

    def word_match(self, question: str) -> NDArray[np.float32]:
        """For each passage, its share of the question's words, rare ones weighing more."""
        match = np.zeros(len(self.passages), np.float32)
        total = 0.0
        for term in set(terms(question)):
            rows = self._postings.get(term, [])
            weight = math.log(1 + len(self.passages) / max(len(rows), 1))
            match[rows] += weight
            # A word that was never used says little about which passage is meant.
            total += weight if rows else weight / 2
        return match / total if total else match

    def similarity(self, question: Vectors) -> NDArray[np.float32]:
        """For each passage, its cosine with the question, or 0 if it has no vector yet."""
        vectors = self._load_vectors(len(question))
        return vectors @ question

    def _load_vectors(self, dimensions: int) -> Vectors:
        if self._vectors is None:
            self._vectors = np.zeros((0, dimensions), np.float32)
        if new_rows := len(self.passages) - len(self._vectors):
            self._vectors = np.pad(self._vectors, ((0, new_rows), (0, 0)))
        if self._unembedded:
            depths = (min(self._unembedded.values()), max(self._unembedded.values()))
            for message_id, vectors in embeddings.stored(self.conversation_id, depths):
                if self._unembedded.pop(message_id, None) is not None:
                    rows = self._rows[message_id][: len(vectors)]
                    self._vectors[rows.start : rows.stop] = vectors[: len(rows)]
        return self._vectors


_archives: OrderedDict[UUID, Archive] = OrderedDict()  # by conversation, least recent first
_archives_lock = threading.Lock()


def archive_through(conversation_id: UUID, through_id: UUID) -> Archive:
    """An archive of a branch that passes through this message. Hold its lock to read it."""
    with _archives_lock:
        archive = _archives.get(conversation_id)
    if archive is None or not _reach(archive, through_id):
        archive = Archive(conversation_id)
        archive.extend(branch(through_id, limit=_MESSAGES))
    with _archives_lock:
        _archives[conversation_id] = archive
        _archives.move_to_end(conversation_id)
        while len(_archives) > 1 and (
            len(_archives) > _CACHED_ARCHIVES
            or sum(len(cached.passages) for cached in _archives.values()) > _CACHED_PASSAGES
        ):
            _archives.popitem(last=False)
    return archive


def _reach(archive: Archive, through_id: UUID) -> bool:
    """Extends the archive to the message, unless that lies on another branch."""
    with archive.lock:
        if through_id in archive:
            return True
        if archive.end is None:
            return False
        end_id, end_depth = archive.end
        onward = branch(through_id, limit=_MESSAGES, from_depth=end_depth)
        if not onward or onward[0].id != end_id:
            return False
        archive.extend(onward[1:])
        return True
