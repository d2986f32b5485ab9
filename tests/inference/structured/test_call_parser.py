import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from inference.structured.call_parser import CallParser
from inference.structured.call_syntax import TAUGHT_SYNTAX, CallSyntax
from tests.support.fuzzing import fuzzed

QWEN = CallSyntax(
    '<tool_call>\n{"name": "',
    '", "arguments": ',
    '}\n</tool_call>\n<tool_call>\n{"name": "',
    "}\n</tool_call>",
)
LLAMA = CallSyntax('{"name": "', '", "parameters": ', None, "}")
SYNTAXES = st.sampled_from([TAUGHT_SYNTAX, QWEN, LLAMA])
PIECES = [*'{}[]"\\<> aé\n', *vars(TAUGHT_SYNTAX).values(), *vars(QWEN).values(), LLAMA.start]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
ARGUMENTS = st.dictionaries(
    TEXTS, TEXTS | st.integers() | st.dictionaries(TEXTS, st.lists(TEXTS, max_size=2)), max_size=3
).map(json.dumps)
CALLS = st.lists(st.tuples(st.text("ab_.-", min_size=1), ARGUMENTS), min_size=1, max_size=3)
CUTS = st.lists(st.integers(0, 300))


def parsed(syntax, text, cuts, after_text):
    parser, content, calls = CallParser(syntax, {}, after_text=after_text), "", []
    for start, end in pairwise([0, *sorted(cuts), None]):
        words, pieces = parser.feed(text[start:end])
        content += words
        for piece in pieces:
            calls += [(piece.name, "")] * (piece.name is not None)
            calls[piece.index] = (calls[piece.index][0], calls[piece.index][1] + piece.arguments)
    return content + parser.flush(), calls


@fuzzed(60)
@given(SYNTAXES, st.text("ab <\n", max_size=9), CALLS, CUTS)
def test_calls_are_read_as_written_however_they_arrive(syntax, words, calls, cuts):
    words, calls = words if syntax.tag else "", calls if syntax.separator else calls[:1]
    assert parsed(syntax, words + syntax.write(calls), cuts, after_text=True) == (words, calls)


@fuzzed(150)
@given(SYNTAXES, TEXTS, CUTS, st.booleans())
def test_any_text_reads_the_same_whole_or_in_pieces(syntax, text, cuts, after_text):
    content, calls = parsed(syntax, text, [], after_text)
    assert parsed(syntax, text, range(len(text)), after_text) == (content, calls)
    assert parsed(syntax, text, cuts, after_text) == (content, calls)
    if (syntax.tag or syntax.start) not in text:
        assert (content, calls) == (text, [])
