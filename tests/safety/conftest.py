import numpy as np
import pytest

from retrieval.embedder import Embedder
from safety import EMBEDDING_MODEL, Category, ClassifierError, HeadClassifier, Moderator
from safety.categories import CLASSIFIED


@pytest.fixture(scope="session")
def moderator():
    embedder = Embedder(EMBEDDING_MODEL)
    return Moderator(HeadClassifier(lambda texts: embedder.submit(texts).result()))


class KeywordClassifier:
    """For tests that need exact scores: a window that holds the keyword gets the given one."""

    def __init__(self, keyword="wicked", score=0.999, category=Category.VIOLENCE, rest=0.0):
        self.keyword, self.value, self.column = keyword, score, CLASSIFIED.index(category)
        self.rest = rest
        self.read = []
        self.broken = False

    def score(self, texts, *, skim=False):
        if self.broken:
            raise ClassifierError("broken")
        self.read += texts
        scores = np.full((len(texts), len(CLASSIFIED)), self.rest, np.float32)
        scores[:, self.column] = [self.value * (self.keyword in text) for text in texts]
        return scores


@pytest.fixture(scope="session")
def keyword():
    return KeywordClassifier
