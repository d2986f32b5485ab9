import pytest
from sentence_transformers import CrossEncoder

from retrieval.reranker import DEFAULT_MODEL, Reranker


def test_passages_read_side_by_side_keep_their_order_and_the_models_scores():
    question = "Wie lange gilt die Garantie?"
    passages = ["The choir rehearses in the atrium. " * 20, "The warranty lasts a year.", "Soup."]
    passages = [passage.strip() for passage in passages]
    reranker = Reranker()
    assert reranker.load()
    expected = CrossEncoder(DEFAULT_MODEL).predict([(question, passage) for passage in passages])
    scores = reranker.scores(question, passages, 60)
    assert scores == pytest.approx(expected.tolist(), abs=0.3)
    assert scores[1] > max(scores[0], scores[2]) + 3
    assert reranker.scores(question, passages, 0) == []
