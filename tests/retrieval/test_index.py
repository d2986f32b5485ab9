"""One contract for each form of the index.

The server's form runs on qdrant-client's in-process stand-in, and on a real server too if
QDRANT_TEST_URL gives one.
"""

import os
import socket
from concurrent.futures import Future
from uuid import uuid4

import numpy as np
import pytest
from qdrant_client import QdrantClient

from retrieval import bm25, ranking
from retrieval.index import IndexUnavailableError, Point, embedded, server
from retrieval.index.embedded import EmbeddedIndex

URL = os.environ.get("QDRANT_TEST_URL")
NORTH, EAST, UP = np.eye(3, dtype=np.float32)

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ll]ocal (Qdrant|mode):UserWarning")


def point(key, file, vector, text):
    return Point(key, file, vector, bm25.of_passage(text))


def embedded_as(model, vector, files):
    future = Future()
    future.set_result(np.array([vector], np.float32))
    return ranking.Meaning(model, future, files)


@pytest.fixture(params=["embedded", "client", *(["server"] if URL else [])])
def index(request, tmp_path):
    client, name = None, f"test-{uuid4().hex}"
    if request.param == "embedded":
        opened = EmbeddedIndex(tmp_path, 3)
    else:
        client = (
            server.connect(URL, None) if request.param == "server" else QdrantClient(":memory:")
        )
        opened = server.ServerIndex(client, name, 3)
    opened.add(
        [
            point(1, "a", NORTH, "The pump is red."),
            point(2, "a", EAST, "The pump needs a gasket."),
            point(3, "b", UP, "A secret gasket."),
        ]
    )
    yield opened
    if client:
        server.drop(client, name)
    opened.close()


def test_a_search_sees_only_the_files_that_it_is_given(index):
    assert index.by_meaning(NORTH, ["a"], 5) == pytest.approx({1: 1, 2: 0})
    assert list(index.by_meaning(UP, ["a", "b"], 1)) == [3]
    assert list(index.by_words(bm25.of_question("secret gaskets"), ["a"], 5)) == [2]
    assert index.by_meaning(NORTH, ["c"], 5) == index.by_meaning(NORTH, [], 5) == {}


def test_a_rare_word_counts_more_and_other_files_do_not_change_that(index):
    words = bm25.of_question("red pump")
    before = index.by_words(words, ["a"], 5)
    assert before[1] > 2 * before[2]
    index.add([point(key, "b", UP, "red") for key in range(10, 30)])
    assert index.by_words(words, ["a"], 5) == pytest.approx(before)


def test_adding_twice_adds_once_and_removing_takes_a_whole_file(index):
    index.add([point(1, "a", NORTH, "The pump is red."), point(4, "b", UP, "")])
    assert index.count() == 4
    index.remove(["a"])
    index.settle()
    assert index.count() == 2
    assert index.by_words(bm25.of_question("pump"), ["a", "b"], 5) == {}
    assert index.cosines(UP, [1, 3]) == pytest.approx({3: 1})


def test_a_passage_that_both_searches_like_comes_first(index):
    meaning = embedded_as("any", [0.65, 0.6, 0.1], ["a", "b"])
    matches = ranking.fused(index, bm25.of_question("gasket"), [meaning])
    assert [match.id for match in matches] == [2, 1, 3]


def test_one_chance_word_of_a_foreign_question_does_not_outweigh_meaning(index):
    words = bm25.of_question("Welche Farbe hat dieses Gerät, red doch bitte")
    matches = ranking.fused(index, words, [embedded_as("any", [0.5, 0.6, 0], ["a", "b"])])
    assert [match.id for match in matches[:2]] == [2, 1]


def test_a_vector_is_compared_only_with_those_of_its_own_model(index):
    meanings = [embedded_as("one", NORTH, ["a"]), embedded_as("other", EAST, ["b"])]
    matches = ranking.fused(index, bm25.of_question("gasket"), meanings)
    assert [match.id for match in matches if match.closeness > 0] == [1]


def test_the_embedded_index_keeps_what_was_settled(tmp_path):
    first = EmbeddedIndex(tmp_path, 3)
    first.add([point(1, "a", NORTH, "pump")])
    first.settle()
    first.close()
    again = EmbeddedIndex(tmp_path, 3)
    assert list(again.by_words(bm25.of_question("pump"), ["a"], 5)) == [1]
    again.close()


def test_what_is_removed_leaves_the_embedded_indexs_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "_REWRITTEN_UP_TO", 50)
    vectors = np.random.default_rng(0).normal(size=(100, 16)).astype(np.float32)

    def on_disk(key):
        """Whether its dense vector is, and whether its sparse one is."""
        marks = vectors[key].astype(np.float16).tobytes(), np.float32(key + 0.123).tobytes()
        stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
        return tuple(any(mark in content for content in stored) for mark in marks)

    def add(keys):
        index.add([Point(key, str(key), vectors[key], {7: key + 0.123}) for key in keys])
        index.settle()

    index = EmbeddedIndex(tmp_path, 16)
    add(range(40))
    assert on_disk(1) == (True, True)
    index.remove(["1"])
    index.settle()
    assert on_disk(1) == (False, False)

    add(range(40, 100))
    index.remove(["2", "60"])
    index.settle()
    assert on_disk(2) == on_disk(60) == (False, True)  # too large to be rewritten
    assert on_disk(3) == (True, True)
    assert list(index.by_meaning(vectors[3], ["2", "3", "60"], 5)) == [3]
    assert index.count() == 97
    index.close()


def test_a_server_that_is_down_is_named_as_the_cause():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = server.connect(f"http://127.0.0.1:{deaf.getsockname()[1]}", None)
        with pytest.raises(IndexUnavailableError, match="Qdrant server"):
            server.ServerIndex(client, "any", 3)
        client.close()
