import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal.speech.clauses import ClauseSplitter
from multimodal.speech.sentences import SentenceSplitter

CASES = {
    "<think>\nFirst, plan. Then act.\n</think>\n\n# Tea\n\nBoil **the water**. Pour!": [
        "Tea",
        "Boil the water.",
        "Pour!",
    ],
    "<think>Hmm. So.</think>Yes.": ["Yes."],
    "Run it:\n```python\nprint('a. b')\n\n~~~\n```\nDone.": ["Run it:", "Done."],
    "1. Type\n   ````sh\n   ```\n   ls\n   ````\n2. Wait.\n\n    Still prose.": [
        "Type",
        "Wait.",
        "Still prose.",
    ],
    "Code:\r\n\r\n    x = 1\r\n\r\n> - [x] Quoted": ["Code:", "Quoted"],
    "Never closed:\n```\nrm -rf build": ["Never closed:"],
    "See [the docs. Really](https://a.example/b) or https://www.b.example/c?d=1.": [
        "See the docs. Really or b.example."
    ],
    "Call `read_file()` now [1]. ![A cat](cat.png) 🎉": ["Call read file() now."],
    "Dr. Lee, e.g. at 3.5 °C, paid $5 or $6. Is C# 2 * 3?": [
        "Dr. Lee, e.g. at 3.5 °C, paid $5 or $6.",
        "Is C# 2 * 3?",
    ],
    "**One. Two.** ~~Three~~": ["One.", "Two.", "Three"],
    "| Town | People |\n|---|--:|\n| Oslo | 700 |\n\n---\n***": ["Town, People", "Oslo, 700"],
    "So $x^2$ is:\n$$\n\\int x\n$$\n\\[ y \\]\nA<br>B &amp; C": ["So x² is:", "A B & C"],
    "2^10 = 1024, and $x^{3}$ ^_^": ["2 to the power of 10 = 1024, and x to the power of 3"],
    "你好。再见！": ["你好。", "再见！"],
}


@pytest.mark.parametrize(("reply", "sentences"), CASES.items())
@given(size=st.integers(1, 200))
def test_only_the_prose_is_read_however_it_arrives(reply, sentences, size):
    prose = SentenceSplitter()
    found = [s for at in range(0, len(reply), size) for s in prose.feed(reply[at : at + size])]
    assert found + prose.finish() == sentences


def test_a_sentence_is_ready_before_its_paragraph_ends():
    prose = SentenceSplitter()
    assert prose.feed("It costs 3.") == []
    assert prose.feed("50 in all. And") == ["It costs 3.50 in all."]


def test_text_that_never_ends_a_sentence_is_read_all_the_same():
    sentences = SentenceSplitter().feed("word " * 1000)
    assert sentences
    assert set(" ".join(sentences).split()) == {"word"}


def test_a_run_of_markup_of_any_length_is_silent():
    assert SentenceSplitter().feed("$$" * 2000 + "\nHello.\n") == ["Hello."]


def test_the_first_piece_is_short_and_ends_where_a_reader_breathes():
    sentence = "The sky looks blue by day because the air scatters short waves more than long ones."
    pieces = ClauseSplitter()
    assert list(pieces.of(sentence)) == [
        "The sky looks blue by day,",
        "because the air scatters short waves more than long ones.",
    ]
    assert list(pieces.of(sentence)) == [sentence]


@given(st.text("ab ,", max_size=600))
def test_pieces_lose_no_letter(text):
    kept = "".join(ClauseSplitter().of(text))
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))
