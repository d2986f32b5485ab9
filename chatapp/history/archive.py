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
from chatapp.history import embeddings, kinds
from chatapp.history.kinds import Kind
from chatapp.history.passages import MessageChunk, asks, passages
from chatapp.policies import imported
from retrieval.embedder import Vectors
from retrieval.terms import terms

_MESSAGES = 5000  # how far back a branch is read when the process first meets it
_CACHED_ARCHIVES = 256
_CACHED_PASSAGES = 100_000
# A passage's worth is the log-odds that it states a lasting fact.
_WORTH_KEEPING = -2.0
_UNLIKELY = -3.0
_PASTED = -5.0
_SAME_SUBJECT = 0.72  # a cosine
_MAY_CORRECT = 0.2  # a chance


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
        self._from_user = np.zeros(0, np.bool_)
        self._corrects = np.zeros(0, np.bool_)
        self.worth = np.zeros(0, np.float32)  # guessed from its form until it has a vector
        self.is_embedded = np.zeros(0, np.bool_)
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
        self._from_user = np.array([passage.from_user for passage in self.passages], np.bool_)
        guesses = [_worth(p, _UNLIKELY * asks(p.text)) for p in self.passages[len(self.worth) :]]
        self.worth = np.append(self.worth, np.array(guesses, np.float32))
        self._corrects = np.pad(self._corrects, (0, len(guesses)))
        self.is_embedded = np.pad(self.is_embedded, (0, len(guesses)))
        if self._vectors is not None:
            self._vectors = np.pad(self._vectors, ((0, len(guesses)), (0, 0)))

    def eligible(
        self, depth: int, *, any_of_the_persons: bool = False, replies: bool = False
    ) -> NDArray[np.bool_]:
        wanted = (self.worth > _WORTH_KEEPING) | any_of_the_persons
        return (self._depths <= depth) & np.where(self._from_user, wanted, replies)

    def statements(self, depth: int) -> NDArray[np.int64]:
        """The rows that may state a lasting fact."""
        return np.flatnonzero(self.eligible(depth))

    def revises(self, rows: NDArray[np.int64], row: int) -> NDArray[np.bool_]:
        """Which of them may correct a passage: later on its subject, or a correction just after."""
        alike = np.zeros(len(rows), np.bool_)
        compared = self.is_embedded[rows] & self.is_embedded[row]
        if self._vectors is not None:
            alike |= self._vectors[rows] @ self._vectors[row] >= _SAME_SUBJECT
        if not compared.all():
            words, shared = set(terms(self.passages[row].text)), np.zeros(len(self.passages))
            for term in words:
                shared[self._postings[term]] += 1
            alike |= ~compared & (2 * shared[rows] >= max(len(words), 1))
        is_next = self._corrects[rows] & (self._depths[rows] <= self._depths[row] + 2)
        alike |= is_next
        alike &= rows > row
        return alike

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
        if self._vectors is None:
            return np.zeros(len(self.passages), np.float32)
        return self._vectors @ question

    def load_vectors(self) -> None:
        if self._unembedded:
            depths = (min(self._unembedded.values()), max(self._unembedded.values()))
            for message_id, vectors in embeddings.stored(self.conversation_id, depths):
                self.add_vectors(message_id, vectors)

    def add_vectors(self, message_id: UUID, vectors: Vectors) -> None:
        if self._unembedded.pop(message_id, None) is None or not self._rows[message_id]:
            return
        own = self._rows[message_id]
        rows = embeddings.chosen(own, from_user=self.passages[own.start].from_user)
        if len(rows) != len(vectors):  # It has been continued or redacted since.
            rows, vectors = rows[: len(vectors)], vectors[: len(rows)]
        if not rows:
            return
        if self._vectors is None:
            self._vectors = np.zeros((len(self.passages), vectors.shape[1]), np.float32)
        self._vectors[rows], self.is_embedded[rows] = vectors, True
        chances = kinds.chances([self.passages[row].text for row in rows], vectors)
        self._corrects[rows] = chances[:, Kind.CORRECTION] > _MAY_CORRECT
        lasting = (chances[:, Kind.FACT] + chances[:, Kind.CORRECTION]).clip(0.01, 0.99)
        for row, chance in zip(rows, lasting, strict=True):
            self.worth[row] = _worth(self.passages[row], math.log(chance / (1 - chance)))


def _worth(passage: MessageChunk, log_odds: float) -> float:
    if passage.is_code or not passage.from_user:
        return _UNLIKELY
    return log_odds + _PASTED * passage.is_pasted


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
