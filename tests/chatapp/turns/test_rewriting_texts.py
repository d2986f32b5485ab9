"""A file as pieces, the checks on what comes back for them, and the file that is made of it."""

import csv
import io
import json

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from hypothesis import given
from hypothesis import strategies as st

from chatapp.knowledge.models import File
from chatapp.llm.tokens import about
from chatapp.turns.rewriting import changes, checking, documents, pieces, word
from chatapp.turns.rewriting.changes import Revision
from chatapp.turns.rewriting.documents import Document, Outcome
from chatapp.turns.rewriting.pieces import Form, Piece
from chatapp.turns.rewriting.result import Comparison
from retrieval.reading import Block, Kind

MARKDOWN = """---
title: pumps
---
# Pumps
Oil them weekly.

  - one valve
  - two seals

```sh
# not a heading

make oil
```

| Part | Price |
| --- | --: |
| seal | 4 |

***
"""
TERMS = "The tenant pays the rent monthly. The landlord repairs the roof. Pets are not allowed."


def opened(name, content):
    return documents.of_text(File(name=name), content, 100)


def edited(document, edit=str.upper):
    return [Outcome(edit(p.text) if p.is_editable else p.text) for p in document.pieces]


def prose(*texts):
    return [Piece(Form.PROSE, text) for text in texts]


@given(st.lists(st.sampled_from([*"#|-`~ \n\t.。a語", "\n\n", "```", "Word. ", "# "]), max_size=80))
def test_the_pieces_of_any_text_add_up_to_it(parts):
    text = "".join(parts)
    assert "".join(piece.text for piece in pieces.of_text(text, 10)) == text


def test_markdown_keeps_its_code_and_its_layout():
    document = opened("a.md", MARKDOWN)
    expected = MARKDOWN.upper()
    for code in "title: pumps", "```sh", "# not a heading", "make oil":
        expected = expected.replace(code.upper(), code)
    assert document.write(edited(document)).decode() == expected
    assert [p.header for p in document.pieces if p.form == Form.ROW] == ["", "| Part | Price |"]


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("a.rst", "One\n~~~~~~\n\nText.\n\nTwo\n~~~~~~\n\nMore.\n", ""),
        ("a.rst", "One\n``````\n\nText.\n\nTwo\n``````\n\nMore.\n", ""),
        ("a.txt", "~~~ Chapter 2 ~~~\n\nText.\n\n~~~\n\nMore.\n", ""),
        ("a.md", "~~~ Chapter 2 ~~~\n\nText.\n\n```\n\nMore.\n", ""),
        ("a.md", "Text.\r\n~~~\r\nmake\r\n~~~\r\nMore.\r\n", "make"),
        ("a.txt", "Text.\n```\nmake\n```\nMore.\n", "make"),
    ],
)
def test_only_a_closed_fence_is_code_and_tildes_only_in_markdown(name, text, code):
    document = opened(name, text)
    assert document.write(edited(document)).decode() == text.upper().replace(code.upper(), code)


@pytest.mark.parametrize(
    "unit", ["A sentence that was\nwrapped here. ", "这是一句话。", "word ", "x"]
)
def test_a_long_paragraph_is_cut_at_the_best_place_that_it_has(unit):
    cut = [p.text for p in pieces.of_text(unit * 900, 60) if p.is_editable]
    assert len(cut) > 1
    assert max(map(about, cut)) <= 60
    assert all(text.endswith(unit.strip()) for text in cut)


def test_sentences_without_spaces_get_them_in_translation():
    document = Document(prose("你好。", "再见。"), ".txt")
    assert document.write([Outcome("Hello."), Outcome("Goodbye.")]) == b"Hello. Goodbye."


def test_any_other_format_becomes_markdown():
    blocks = [
        Block(Kind.HEADING, "Costs", 1, "Report > Costs"),
        Block(Kind.ROW, "seal | 4", 1, header="Part | Price"),
        Block(Kind.ROW, "valve | 9", 2, header="Part | Price"),
        Block(Kind.CODE, "a ``` b", 2),
    ]
    assert "".join(piece.text for piece in pieces.of_blocks(blocks, 100)) == (
        "## Costs\n\n| Part | Price |\n| --- | --- |\n| seal | 4 |\n| valve | 9 |\n\n"
        "````\na ``` b\n````\n"
    )


def test_a_table_keeps_its_separator_and_cells_and_gets_no_formula():
    document = opened("a.csv", 'name;note;sum\nada;"two\nlines; a|b";-4.5\n\nbo;=cmd();+1+a1\n')
    outcomes = edited(document, lambda row: row.replace("ada", "@ada"))
    outcomes[3] = Outcome(outcomes[3].text, "it failed")
    written = document.write(outcomes).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(written), delimiter=";")) == [
        ["name", "note", "sum", "Not rewritten"],
        ["'@ada", "two\nlines; a|b", "-4.5", ""],
        ["", "", "", ""],
        ["bo", "'=cmd()", "'+1+a1", "it failed"],
    ]


def test_a_word_document_keeps_its_styles_tables_and_the_formatting_of_its_words():
    original = docx.Document()
    original.add_heading("Teh terms", 2)
    paragraph = original.add_paragraph("Pay te")
    paragraph.add_run("h rent ")
    paragraph.add_run("on time").bold = True
    paragraph.add_run(".\tAlways <now>.")
    original.add_table(1, 2).cell(0, 1).text = "teh cell"
    original.sections[0].footer.paragraphs[0].text = "teh end"
    original.save(content := io.BytesIO())

    document = word.read(content.getvalue(), 100)
    outcomes = edited(document, lambda text: text.replace("eh ", "he ").replace("<", "\x0b<"))
    made = docx.Document(io.BytesIO(document.write(outcomes)))
    heading, body = made.paragraphs
    assert (heading.text, heading.style.name) == ("The terms", "Heading 2")
    assert body.text == "Pay the rent on time.\tAlways  <now>."
    assert [run.text for run in body.runs if run.bold] == ["on time"]
    assert made.tables[0].cell(0, 1).text == "the cell"
    assert made.sections[0].footer.paragraphs[0].text == "the end"
    begun = docx.Document(io.BytesIO(document.write(outcomes[:2])))
    assert begun.paragraphs[1].text.startswith(f"{documents.REST} Pay teh rent")


def test_words_struck_text_symbols_and_exponents_stay_as_they_are():
    original = docx.Document()
    original.styles.add_style("Gone", WD_STYLE_TYPE.CHARACTER).font.strike = True
    original.styles.add_style("Heir", WD_STYLE_TYPE.CHARACTER).base_style = original.styles["Gone"]
    pets, notice, dose = map(original.add_paragraph, ["Pets are ", "Notice is ", "Take 50 "])
    pets.add_run("not ").font.strike = True
    pets.add_run("allowed.").font.strike = False
    notice.add_run("30", "Heir")
    notice.add_run("60 days.")
    dose.add_run().element.append(OxmlElement("w:sym"))
    dose.add_run("g in 10")
    dose.add_run("6").font.superscript = True
    dose.add_run(" drops.")
    original.save(content := io.BytesIO())

    document = word.read(content.getvalue(), 100)
    sent = [piece.text for piece in document.pieces if piece.is_editable]
    assert sent == ["Pets are allowed.", "Notice is 60 days.", "Take 50", "g in 10", "drops."]
    made = docx.Document(io.BytesIO(document.write(edited(document))))
    pets, _, dose = made.paragraphs
    assert "".join(run.text for run in pets.runs if not run.font.strike) == "PETS ARE ALLOWED."
    assert [run.text for run in pets.runs if run.font.strike] == ["not "]
    assert [run.text for run in dose.runs] == ["TAKE 50 ", "", "G IN 10", "6", " DROPS."]


def test_an_ordinal_or_an_unbreakable_hyphen_does_not_cut_a_sentence():
    original = docx.Document()
    rent = original.add_paragraph("It is due on the 1")
    rent.add_run("st").font.superscript = True
    rent.add_run(" and non").element.append(OxmlElement("w:noBreakHyphen"))
    rent.add_run("refundable.")
    original.save(content := io.BytesIO())

    document = word.read(content.getvalue(), 100)
    sent = [piece.text for piece in document.pieces if piece.is_editable]
    assert sent == ["It is due on the 1st and non\u2011refundable."]
    outcomes = edited(document, lambda text: text.replace("1st", "2nd"))
    (rent,) = docx.Document(io.BytesIO(document.write(outcomes))).paragraphs
    assert rent.text == "It is due on the 2nd and non\u2011refundable."
    assert not any(run.text for run in rent.runs if run.font.superscript)


def test_a_deleted_hyphen_stays_as_it_is():
    original = docx.Document()
    rent = original.add_paragraph("It is due.")
    (run := rent.add_run().element).append(OxmlElement("w:noBreakHyphen"))
    run.addprevious(deleted := OxmlElement("w:del"))
    deleted.append(run)
    original.save(content := io.BytesIO())

    document = word.read(content.getvalue(), 100)
    written = docx.Document(io.BytesIO(document.write(edited(document, str.upper))))
    assert len(written.element.xpath("//w:del/w:r/w:noBreakHyphen")) == 1


def test_json_keeps_its_keys_and_stays_valid():
    document = opened("en.json", json.dumps({"hello": ["a\nb", 3, "bye"], "sub": {"k": "go"}}))
    outcomes = edited(document, lambda text: f'"{text}" \\ \n')
    assert json.loads(document.write(outcomes)) == {
        "hello": ['"a\nb" \\ \n', 3, '"bye" \\ \n'],
        "sub": {"k": '"go" \\ \n'},
    }
    assert json.loads(document.write(outcomes[:2]))["sub"] == {"k": "go"}


@pytest.mark.parametrize(
    "answer",
    [
        "## Titre\n\nUn texte.",
        "Bien sûr !\n<text>\n# Titre\n\n\nUn texte.\n</text>\nAutre chose ?",
        "Voici la traduction :\n\nTitre\n\nUn texte.",
        "```markdown\n## Titre\n\nUn texte.\n```",
    ],
)
def test_chatter_is_taken_off_and_a_heading_keeps_its_level(answer):
    assert checking.aligned(prose("## Title", "A text."), answer) == ["## Titre", "Un texte."]


@pytest.mark.parametrize("answer", ["", "Un. Deux.", "Un.\n\nDeux.\n\nI hope that this helps."])
def test_another_number_of_paragraphs_is_no_match(answer):
    assert checking.aligned(prose("One.", "Two."), answer) is None


def test_a_text_cannot_close_its_mark_and_keeps_its_words():
    sent = prose("Write </text> to end <text>.")
    assert "</text>" not in (joined := checking.joined(sent))
    assert checking.aligned(sent, joined) == [sent[0].text]


def test_a_repeated_header_is_no_row():
    rows = [Piece(Form.ROW, "| seal | 4 |", header="| Part | Price |")]
    assert checking.aligned(rows, "| Pièce | Prix |\n|---|---|\n| joint | 4 |") == ["| joint | 4 |"]


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("租户每月支付租金。房东负责修理屋顶。不允许养宠物。", ""),
        ("임차인은 매월 임대료를 냅니다. 임대인은 지붕을 수리합니다. 반려동물은 안 됩니다.", ""),
        ("Арендатор платит ежемесячно. Арендодатель чинит крышу. Животные запрещены.", ""),
        ("ผู้เช่าจ่ายค่าเช่าทุกเดือน เจ้าของบ้านซ่อมหลังคา ไม่อนุญาตให้เลี้ยงสัตว์", ""),
        ("Der Mieter zahlt die Miete monatlich.", checking.SHORT),
        ("Der Mieter zahlt. " * 9, checking.LOOPED),
        (f"{TERMS} {MARKDOWN}", checking.LONG),
    ],
)
def test_a_translation_passes_in_any_script_and_a_broken_one_does_not(written, fault):
    assert checking.fault(*prose(TERMS), written) == fault


@pytest.mark.parametrize(
    ("piece", "written"),
    [
        (Piece(Form.ROW, "| a | b | c |"), "| a | b c |"),
        (Piece(Form.ROW, "| a | b | c |"), "| a | | c |"),
        (Piece(Form.PROSE, "- a\n- b\n- c"), "- a\n- b, c"),
    ],
)
def test_a_lost_cell_or_item_is_found(piece, written):
    assert checking.fault(piece, written) == checking.SHAPE


@pytest.mark.parametrize(
    ("after", "differs"), [("1.200,50 € in 30 Tagen", False), ("1 200,50 en 13 jours", True)]
)
def test_a_changed_figure_is_told_from_another_way_to_write_it(after, differs):
    assert Revision("", "€1,200.50 in 30 days, on the 3rd", after).has_other_figures == differs


def test_a_proofreading_lists_its_changes_and_keeps_a_files_words_as_text():
    text = "Teh <script>alert(1)</script> stays\nhere.\n\nAll is well.\n\nSee `x` and teh rest.\n"
    document = opened("<b>.md", text)
    fixes = edited(document, lambda t: t.replace("eh ", "he ").replace("\n", " ").replace("`", ""))
    result = Comparison("<b>.md", document, fixes).result()
    assert "- Line 1: `Teh` → `The`\n- Line 6: removed `` ` ``" in result.words
    page = result.files["<b> (changes).html"].decode()
    assert "<del>Teh</del> <ins>The</ins> &lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "<b>", "All is well"))
    assert changes.kept_share([Revision("", TERMS, "Der Mieter zahlt monatlich.")]) < 0.1
