from dataclasses import replace

import pytest

from chatapp.knowledge import embedding, indexing
from chatapp.llm import embedder
from tests.support.qdrant import Qdrant


@pytest.fixture
def index(request, transactional_db, settings, monkeypatch):
    monkeypatch.setattr(embedding, "reranker", None)
    with Qdrant() as server:
        if getattr(request, "param", None) == "server":
            settings.CONFIG = replace(settings.CONFIG, qdrant_url=server.url)
        yield
        if indexing._open:
            indexing._open[1].close()
        indexing._open = None
        indexing._owning.release(force=True)


@pytest.fixture
def use(monkeypatch):
    def choose(model):
        monkeypatch.setitem(embedder._by_name, model.model_name, model)
        monkeypatch.setattr(embedding, "embedder", model)

    return choose
