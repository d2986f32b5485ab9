"""A change of embedder or of keyword terms, step by step, on both forms of the index."""

import numpy as np
import pytest

from chatapp.accounts.models import User
from chatapp.base.errors import UnavailableError
from chatapp.base.jobs import execution
from chatapp.knowledge import embedding, indexing, reading, renewing, search
from chatapp.knowledge.models import File, IndexState, Passage
from chatapp.llm import embedder
from retrieval import bm25, terms
from retrieval.chunking import Chunk
from retrieval.embedder import Embedder, EmbedderUnavailableError
from tests.chatapp.knowledge.library import FILLER

HOLIDAY = "Staff have 28 days of paid holiday a year."
DOGS = "Dogs may come to the office if they are quiet."
BY_MEANING = {"How much vacation do I get?": HOLIDAY, "Can I bring my puppy?": DOGS}

pytestmark = pytest.mark.usefixtures("index")
on_both = pytest.mark.parametrize("index", ["embedded", "server"], indirect=True)


class Narrow(Embedder):
    def _encode(self, texts):
        vectors = embedder.default._encode(texts)[:, :256]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _loaded(self):
        return embedder.default._loaded()


class Missing(Embedder):
    def _loaded(self):
        raise EmbedderUnavailableError("There is no network.")


def stored(*texts):
    owner, _ = User.objects.get_or_create(username="ada")
    file = File.objects.create(
        owner=owner, size=0, status=File.Status.READING, embedder=embedding.embedder.model_name
    )
    reading.keep_passages(file, [Chunk(text, None, "") for text in texts])
    reading.finish(file)
    indexing.catch_up()
    return file.pk


def two_old_files(use):
    use(embedder.english)
    return [
        stored(HOLIDAY, *FILLER),
        stored(*(f"{text} {n}" for n in "12" for text in FILLER), DOGS),
    ]


def first(query, files):
    return [hit.passage.text for hit in search.relevant([query], files)[:1]]


def assert_vectors_are_of_their_files_model():
    for row in Passage.objects.all():
        (fresh,) = embedder.named(row.file.embedder).embed([row.text])
        assert embedding.vectors([row])[0] @ fresh > 0.999


@on_both
def test_every_file_is_found_by_meaning_at_every_step(use):
    files = two_old_files(use)
    name = IndexState.objects.get().name
    use(embedder.default)
    mixtures = set()
    for _ in renewing.steps():
        mixtures.add(frozenset(File.objects.values_list("embedder", flat=True)))
        assert_vectors_are_of_their_files_model()
        for query, text in BY_MEANING.items():
            assert first(query, files) == [text]
    assert sorted(map(len, mixtures)) == [1, 2]
    assert first("Wie viele Urlaubstage habe ich?", files) == [HOLIDAY]
    assert first("可以带狗来办公室吗？", files) == [DOGS]
    assert IndexState.objects.get().name == name


def test_an_interrupted_change_goes_on_where_it_was(use):
    two_old_files(use)
    use(embedder.default)
    done = next(renewing.steps())
    assert done + sum(renewing.steps()) == Passage.objects.count()
    assert not Passage.objects.exclude(next_vector=None)


def test_what_a_third_model_left_unfinished_is_not_used(use):
    two_old_files(use)
    use(Narrow("narrow"))
    next(renewing.steps())
    use(embedder.default)
    assert sum(renewing.steps()) == Passage.objects.count()
    assert_vectors_are_of_their_files_model()


def test_the_job_gives_way_and_comes_back_until_all_is_done(use, monkeypatch):
    two_old_files(use)
    use(embedder.default)
    monkeypatch.setattr(renewing, "_JOB_SECONDS", -1)
    renewing.begin()
    runs = 0
    while job := execution.due().filter(name=renewing.JOB).first():
        execution.execute(job.pk)
        runs += 1
    assert runs > 1
    assert not renewing.waiting()


def test_a_file_that_is_renewed_during_a_search_is_searched_again(use, monkeypatch):
    files, include = two_old_files(use), indexing.include
    use(embedder.default)
    monkeypatch.setattr(indexing, "include", lambda ids: (list(renewing.steps()), include(ids)))
    assert first("Can I bring my puppy?", files) == [DOGS]


def test_old_vectors_that_reach_the_index_late_are_replaced(use, monkeypatch):
    files, points = two_old_files(use), indexing._points
    use(embedder.default)

    def overtaken(*arguments):
        read = list(points(*arguments))
        list(renewing.steps())
        return read

    File.objects.update(is_indexed=False)
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "_points", overtaken)
        indexing.include(files)
    assert first("Can I bring my puppy?", files) == [DOGS]


def test_without_the_new_model_the_old_one_goes_on(use):
    files = two_old_files(use)
    use(Missing("missing"))
    renewing.go_on()
    assert first("Can I bring my puppy?", files) == [DOGS]


def test_a_missing_model_is_an_error_unless_it_is_on_its_way_out(use):
    files = two_old_files(use)
    use(Missing(embedder.english.model_name))
    with pytest.raises(UnavailableError, match="no network"):
        first("holiday", files)
    use(embedder.default)
    assert first("holiday", files) == [HOLIDAY]


def test_vectors_of_another_size_get_a_new_index_and_words_find_the_rest_meanwhile(use):
    files = two_old_files(use)
    use(Narrow("narrow"))
    for _ in renewing.steps():
        assert first("paid holiday", files) == [HOLIDAY]
    assert first("How much vacation do I get?", files) == [HOLIDAY]
    assert IndexState.objects.get().dimensions == 256


def test_a_passage_too_long_for_the_new_model_is_embedded_to_its_end(use):
    filler = "The committee met on Tuesday. " * 45
    files = [stored(filler, filler + "A cat and her kittens purr. " * 20)]
    use(embedder.english)
    list(renewing.steps())
    dull, feline = sorted(search.candidates("feline", files, 2), key=lambda hit: hit.passage.number)
    assert feline.match > dull.match + 0.15


@on_both
def test_new_terms_reach_the_index_and_no_search_waits_for_them(monkeypatch):
    def by_words():
        indexing.include(files)
        with indexing.current() as index:
            return len(index.by_words(bm25.of_question("비밀번호를"), files, 5))

    with monkeypatch.context() as patch:
        patch.setattr(bm25, "terms", str.split)
        patch.setattr(terms, "VERSION", terms.VERSION - 1)
        files = [stored("비밀번호는 석 달마다 바꿉니다.")]
    assert by_words() == 0
    indexing.renew_terms()
    assert by_words() == 1
