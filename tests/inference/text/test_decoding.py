from hypothesis import given, settings
from hypothesis import strategies as st

from inference.text.detokenizer import Detokenizer
from inference.text.stops import StopFinder
from tests.support.text_models import TAGGED_CALLS, sentencepiece_model, small_model


def pieces(tokenizer, tokens, **options):
    detokenizer = Detokenizer(tokenizer, tokenizer.special, **options)
    return [detokenizer.feed(token) for token in tokens]


@settings(deadline=None)
@given(st.lists(st.integers(0, 400) | st.integers(0, 49151), max_size=20))
def test_any_tokens_read_as_the_library_decodes_them(tokens):
    tokenizer = small_model().tokenizer
    tokens += tokenizer.encode(".")
    assert "".join(pieces(tokenizer, tokens)) == tokenizer.backend.decode(tokens)


def test_a_split_character_comes_whole_or_not_at_all():
    tokenizer = small_model().tokenizer
    *first, last = pieces(tokenizer, tokenizer.encode("🦩"))
    assert set(first) == {""}
    assert last == "🦩"


def test_sentencepiece_drops_only_the_space_that_it_added(tmp_path):
    tokenizer = sentencepiece_model(tmp_path, TAGGED_CALLS).tokenizer
    tokens = tokenizer.encode("the  é\n😀")
    assert "".join(pieces(tokenizer, tokens, starts_text=True)) == "the  é\n😀"
    assert "".join(pieces(tokenizer, tokens)) == " the  é\n😀"


@given(st.lists(st.text("abc", max_size=4)), st.lists(st.text("abc", min_size=1, max_size=5)))
def test_text_is_cut_at_the_first_stop_however_it_arrives(parts, stops):
    text, expected = "".join(parts), None
    for end in range(len(text) + 1):
        if expected is None and (ended := [stop for stop in stops if text[:end].endswith(stop)]):
            expected = text[: end - max(map(len, ended))]

    finder, sent = StopFinder(stops), ""
    for part in parts:
        if not finder.found:
            sent += finder.feed(part)
    assert finder.found == (expected is not None)
    assert sent + finder.flush() == (text if expected is None else expected)


def test_only_what_may_become_a_stop_is_held_back():
    finder = StopFinder(["DEFGH"])
    assert [finder.feed(part) for part in ("ABD", "E", "X DE", "D")] == ["AB", "", "DEX ", "DE"]
