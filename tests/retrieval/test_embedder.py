import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from retrieval import embedder as module
from retrieval.embedder import Embedder, EmbedderUnavailableError


@pytest.fixture(scope="module")
def embedder():
    return Embedder()


def test_texts_of_like_meaning_lie_close(embedder):
    dog, puppy, tax = vectors = embedder.embed(["my dog", "our puppy", "the tax return"] * 7)[-3:]

    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert dog @ puppy > dog @ tax + 0.15
    assert embedder.embed([]).shape == (0, 384)


def test_a_message_that_was_just_embedded_is_not_embedded_again(embedder, monkeypatch):
    first = embedder.submit(["Where is my dog?"]).result()
    monkeypatch.setattr(embedder, "_encode", lambda texts: "encoded")
    assert np.array_equal(embedder.submit_cached("Where is my dog?").result(), first)
    assert embedder.submit_cached("Where is my cat?").result() == "encoded"


def test_a_cached_model_loads_without_the_network_and_only_when_used(embedder):
    embedder.embed(["This downloads it if need be."])
    program = """
import sys
reached = []
def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        reached.append(arguments)
        raise OSError("no network")
sys.addaudithook(forbid)
from retrieval.embedder import Embedder
embedder = Embedder()
assert "torch" not in sys.modules
assert embedder.embed(["hello"]).shape == (1, 384)
assert not reached, reached
"""
    environment = {name: value for name, value in os.environ.items() if "OFFLINE" not in name}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment)


def test_nobody_waits_for_loading_and_it_happens_once(embedder, monkeypatch):
    embedder.embed(["load"])
    loads, may_end = [], threading.Event()

    def load(name):
        loads.append(name)
        may_end.wait()
        return embedder._model

    monkeypatch.setattr(module, "_load", load)
    slow = Embedder()
    futures = [slow.submit(["old"], background=True), slow.submit(["one"]), slow.submit(["two"])]
    assert not slow.ready

    may_end.set()
    assert [future.result().shape for future in futures] == [(1, 384)] * 3
    assert len(loads) == 1


def test_a_question_does_not_wait_for_background_work(embedder, monkeypatch):
    may_end, encode = threading.Event(), embedder._encode
    monkeypatch.setattr(
        embedder, "_encode", lambda texts: may_end.wait() if texts == ["old"] else encode(texts)
    )
    old = embedder.submit(["old"], background=True)
    try:
        assert embedder.submit(["question"]).result(120).shape == (1, 384)
        assert not old.done()
    finally:
        may_end.set()


def test_texts_read_side_by_side_get_the_vectors_they_get_alone(embedder):
    texts = [f"Sentence {number}, " + "and on " * number for number in range(40)]
    together = [(embedder.submit([text]), embedder.split(text)) for text in texts]
    vectors = np.concatenate([vector.result() for vector, _ in together])
    assert np.allclose(vectors, embedder.embed(texts), atol=1e-6)
    assert [cut.result()[0].text for _, cut in together] == texts


def test_a_model_that_cannot_be_had_names_the_cause_and_is_tried_again_later(monkeypatch):
    now, tries = [0], []

    def load(name):
        tries.append(name)
        raise OSError("no network")

    monkeypatch.setattr(module, "_load", load)
    embedder = Embedder("some/model", clock=lambda: now[0])
    for now[0] in (0, 1, 1000):
        with pytest.raises(
            EmbedderUnavailableError, match="some/model cannot be loaded: no network"
        ):
            embedder.embed(["hello"])
    assert len(tries) == 2


def test_fused_layers_give_nearly_the_original_vectors_whatever_the_batch(embedder):
    texts = ["Hi", "我的狗在哪里？", "A much longer sentence, so that the rest are padded. " * 9]
    texts = [text.strip() for text in texts]
    original = SentenceTransformer(module.DEFAULT_MODEL, device="cpu").float().encode(texts)
    vectors = embedder.submit(texts).result()
    assert all(0.997 < cosine < 0.99999 for cosine in np.sum(vectors * original, axis=1))
    assert np.allclose(embedder.submit(texts[1:2]).result(), vectors[1], atol=1e-6)


def test_it_runs_unfused_where_the_kernels_cannot_load(embedder, monkeypatch):
    fused = embedder.embed(["hello"])[0]
    monkeypatch.delattr("hearth_kernels._native")
    monkeypatch.setitem(sys.modules, "hearth_kernels._native", None)
    monkeypatch.delattr("retrieval.fused")
    monkeypatch.delitem(sys.modules, "retrieval.fused")
    assert 0.997 < Embedder().embed(["hello"])[0] @ fused < 0.99999
