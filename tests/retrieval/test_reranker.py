import pytest

from retrieval.reranker import DEFAULT_MODEL, Reranker, _load


def test_passages_read_side_by_side_keep_their_order_and_the_models_scores():
    question = "How long is the warranty?"
    passages = ["The choir rehearses in the atrium. " * 20, "The warranty lasts a year.", "Soup."]
    reranker = Reranker()
    assert reranker.load()
    expected = _load(DEFAULT_MODEL).predict([(question, passage) for passage in passages])
    assert reranker.scores(question, passages, 60) == pytest.approx(expected.tolist(), abs=0.3)
    assert reranker.scores(question, passages, 0) == []
