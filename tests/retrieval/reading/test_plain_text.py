import pytest

from retrieval.reading import Kind
from retrieval.reading.omissions import Omitted

TABLE = "Part,Price\nSeal,3\nRotor,40\nPump,500\nHose,7\nTap,9\n"


@pytest.mark.parametrize("fence", ["```csv", "```", "~~~"])
def test_a_fence_around_a_table_is_no_row(text_of, blocks_of, fence):
    fenced = f"{fence}\n{TABLE}{fence[:3]}\n"
    assert text_of(fenced, "a.csv") == text_of(TABLE, "a.csv")
    assert [(b.kind, b.text) for b in blocks_of(fenced, "a.txt")] == [(Kind.CODE, TABLE.strip())]


def test_a_fence_within_a_cell_stays(text_of):
    assert "Run ``` ls ```" in text_of('Id,Answer\n1,"Run\n```\nls\n```\n"\n2,No\n', "a.csv")


@pytest.mark.parametrize(("name", "rule"), [("a.csv", ""), ("a.md", "-|-|-\n")])
def test_a_row_of_over_a_million_characters_is_one_row(blocks_of, name, rule):
    cell = "word " * 150_000
    blocks = blocks_of(f"Id|Left|Right\n{rule}1|a|b\n2|{cell}|{cell}\n3|c|d\n", name)
    assert [block.text[:3] for block in blocks] == ["1 |", "2 |", "3 |"]


def test_a_very_long_line_is_not_cut_within_a_number(text_of):
    assert all(line.endswith(";") for line in text_of("123456;" * 200_000, "a.js").split())


def test_a_picture_within_markdown_is_counted_whatever_its_size(text_of, omissions):
    assert text_of(f"![Van](data:image/png;base64,{'QUJD' * 400_000})", "a.md") == "![Van]()"
    assert omissions == {Omitted.PICTURE: 1}


def test_json_keeps_its_comments_and_its_empty_values(text_of, omissions):
    saved = '{"fee": 5, // in thousands\n"faults": [], "limits": {}}'
    assert text_of(saved) == "fee: 5\n// in thousands\nfaults: []\nlimits: {}"
    assert not omissions


def test_json_counts_binary_data_and_keeps_a_long_sequence(text_of, omissions):
    gene = "GATTACA" * 200
    assert text_of(f'{{"scan": "{"aB3/" * 300}", "gene": "{gene}"}}') == (
        f"scan: (binary data)\ngene: {gene}"
    )
    assert omissions == {Omitted.OBJECT: 1}


def test_json_that_is_cut_short_is_reported(text_of, omissions):
    assert text_of('{"fees": [100, 200, 3') == "fees: 100, 200, 3"
    assert omissions == {Omitted.DAMAGED: 1}
