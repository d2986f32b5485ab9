import re
from collections import Counter
from itertools import count, islice, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.chunking import chunk
from retrieval.reading import Block, Kind
from tests.support.fuzzing import fuzzed


def tokens(text):
    return len(re.findall(r"\w{1,4}|\S", text))


def prose(sentences, **place):
    return Block(Kind.PARAGRAPH, " ".join(f"This is fact {n}." for n in range(sentences)), **place)


def test_chunks_end_at_sentences_and_overlap():
    chunks = list(chunk([prose(40)], tokens, 64))
    assert len(chunks) > 3
    for before, after in pairwise(chunks):
        assert before.text.endswith(".")
        assert after.text.startswith("This is")
        assert after.overlap
        assert before.text.endswith(after.text[: after.overlap].rstrip())


def test_chunks_end_at_the_full_stop_of_any_script():
    text = " ".join(f"यह तथ्य {number} है।" for number in range(40))
    chunks = list(chunk([Block(Kind.PARAGRAPH, text)], lambda text: len(text.split()), 30))
    assert len(chunks) > 3
    assert {(each.text[:2], each.text[-1]) for each in chunks} == {("यह", "।")}


def test_a_chunk_stays_on_its_page_and_under_its_heading():
    blocks = [
        Block(Kind.HEADING, "A", 1, "A"),
        Block(Kind.HEADING, "B", 1, "A > B"),
        prose(1, page=1, heading="A > B"),
        prose(1, page=2, heading="A > B"),
        Block(Kind.HEADING, "C", 2, "A > C"),
        prose(1, page=2, heading="A > C"),
    ]
    assert [(c.page, c.embedded) for c in chunk(blocks, tokens, 64)] == [
        (1, "A > B\nA\nB\nThis is fact 0."),
        (2, "A > B\nThis is fact 0."),
        (2, "A > C\nC\nThis is fact 0."),
    ]


def test_rows_stay_whole_under_their_header_and_take_in_no_other_table():
    rows = [Block(Kind.ROW, f"item {n} | {n}", header="Name | Stock") for n in range(200)]
    other = Block(Kind.ROW, "rent | 800")
    *chunks, last = chunk([*rows, other], tokens, 64)
    assert {c.text.splitlines()[0] for c in chunks} == {"Name | Stock"}
    assert [line for c in chunks for line in c.text.splitlines()[1:]] == [r.text for r in rows]
    assert last.text == other.text


def test_two_tables_of_one_header_share_no_chunk():
    rows = [Block(Kind.ROW, f"seal | {n}", header="Name | Stock", begins_table=True) for n in "12"]
    assert [c.text for c in chunk(rows, tokens, 64)] == [f"Name | Stock\n{r.text}" for r in rows]


def test_a_row_too_wide_for_a_chunk_keeps_each_value_with_its_column():
    header, row = (" | ".join(f"{letter}{n}" for n in range(60)) for letter in "cv")
    chunks = list(chunk([Block(Kind.ROW, row, header=header)], tokens, 64))
    assert all(c.text.startswith("c0: v0\n") for c in chunks)
    assert {line for c in chunks for line in c.text.splitlines()} == {
        f"c{n}: v{n}" for n in range(60)
    }


def test_chunks_come_before_the_document_ends():
    assert len(list(islice(chunk((prose(3) for _ in count()), tokens, 64), 5))) == 5


WORDS = st.lists(
    st.sampled_from(["a", "Word. ", " ", "\n", "字" * 90, "x" * 900, "。"]), max_size=30
)
BLOCKS = st.builds(
    Block,
    st.sampled_from([Kind.PARAGRAPH, Kind.CODE, Kind.HEADING, Kind.ROW]),
    WORDS.map(lambda words: "w" + "".join(words).strip()),
    st.sampled_from([1, 2]),
    st.sampled_from(["", "A > B", "long heading " * 30]),
)


@settings(max_examples=60, deadline=None)
@given(st.lists(BLOCKS, max_size=6), st.integers(24, 200))
def test_chunks_fit_and_hold_everything_once(blocks, limit):
    chunks = list(chunk(blocks, tokens, limit))
    assert all(tokens(c.embedded) <= limit for c in chunks)
    once = "".join(c.text[c.overlap :] for c in chunks)
    assert "".join(once.split()) == "".join("".join(b.text for b in blocks).split())


AWKWARD = [*" \n|\\.。…\u2028\xa0\u0301😀", " > ", ". ", "word ", "W", "x" * 300, " " * 300]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=5), max_size=25).map("".join)
ANY_BLOCK = st.builds(
    Block, st.sampled_from(Kind), TEXTS, st.sampled_from([None, 1, 2]), TEXTS, st.just("") | TEXTS
)


@fuzzed(150)
@given(st.lists(ANY_BLOCK, max_size=5), st.integers(24, 200), st.sampled_from([tokens, len]))
def test_any_blocks_give_chunks_that_fit_and_lose_no_letter(blocks, limit, measure):
    chunks = list(chunk(blocks, measure, limit))
    assert all(measure(c.embedded) <= limit and c.text.strip() for c in chunks)
    held = Counter("".join(c.text for c in chunks))
    assert not Counter(filter(str.isalnum, "".join(b.text for b in blocks))) - held
