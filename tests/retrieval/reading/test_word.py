import io
import zipfile

import docx
import openpyxl
import pytest

from retrieval.reading import LIMITS
from retrieval.reading.formats import read_parts
from retrieval.reading.formats.numbering import spell
from retrieval.reading.parts import Row, Source
from retrieval.tables.cells import Cell, Merged

USUAL = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"
HIDDEN, STRUCK, RAISED = "<vanish/>", "<strike/>", '<vertAlign w:val="superscript"/>'
CHOICES = '<listEntry w:val="No"/><listEntry w:val="Yes"/>'


def document(body, namespace=USUAL, **parts):
    """Each part is linked by its own name, and is of the kind that this has without its figures."""

    def xml(root, content):
        return f'<{root} xmlns="{namespace}" xmlns:w="{namespace}" xmlns:r="r">{content}</{root}>'

    def links(targets):
        each = (f'<l Id="{n}" Type="t/{n.rstrip("12")}" Target="{t}"/>' for n, t in targets)
        return f"<links>{''.join(each)}</links>"

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", links([("officeDocument", "word/document.xml")]))
        archive.writestr("word/document.xml", xml("document", f"<body>{body}</body>"))
        archive.writestr("word/_rels/document.xml.rels", links(zip(parts, parts, strict=True)))
        for name, content in parts.items():
            is_file = isinstance(content, bytes)
            archive.writestr(f"word/{name}", content if is_file else xml(name, content))
    return file.getvalue()


def r(content, properties=""):
    content = content if content.startswith("<") else f"<t>{content}</t>"
    return f"<r><rPr>{properties}</rPr>{content}</r>"


def p(*runs, properties=""):
    content = "".join(run if run.startswith("<") else r(run) for run in runs)
    return f"<p><pPr>{properties}</pPr>{content}</p>"


def tc(content, properties=""):
    return f"<tc><tcPr>{properties}</tcPr>{content if content.startswith('<') else p(content)}</tc>"


def table(*rows, properties=""):
    return f"<tbl><tblPr>{properties}</tblPr>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbl>"


def val(name, value):
    return f'<{name} w:val="{value}"/>'


def style(key, properties, more=""):
    return f'<style w:styleId="{key}">{more}<rPr>{properties}</rPr></style>'


def field(code, result="", form=""):
    return (
        r(f'<fldChar w:fldCharType="begin"><ffData>{form}</ffData></fldChar>')
        + (code if code.startswith("<") else r(f"<instrText>{code}</instrText>"))
        + (result and r('<fldChar w:fldCharType="separate"/>') + r(result))
        + r('<fldChar w:fldCharType="end"/>')
    )


def control(properties, content):
    return f"<sdt><sdtPr>{properties}</sdtPr><sdtContent>{content}</sdtContent></sdt>"


def reference(kind, key, properties=""):
    return r(f'<{kind}Reference w:id="{key}"/>', properties)


def notes(kind, *texts):
    each = (f'<{kind} w:id="{key}">{p(text)}</{kind}>' for key, text in enumerate(texts))
    return "".join(each)


def item(text, depth=0, used=1, more=""):
    return p(text, properties=f"<numPr>{val('ilvl', depth)}{val('numId', used)}</numPr>{more}")


def level(depth, kind, pattern, more=""):
    rules = val("start", 1) + val("numFmt", kind) + val("lvlText", pattern)
    return f'<lvl w:ilvl="{depth}">{rules}{more}</lvl>'


def numbering(*levels, second=""):
    rules = val("abstractNumId", 0)
    return (
        f'<abstractNum w:abstractNumId="0">{"".join(levels)}</abstractNum>'
        f'<num w:numId="1">{rules}</num><num w:numId="2">{rules}{second}</num>'
    )


@pytest.fixture
def lines_of(text_of):
    return lambda *given, **parts: [
        line for line in text_of(document(*given, **parts)).splitlines() if line
    ]


@pytest.mark.parametrize("namespace", [USUAL, STRICT])
@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (["50 ", r('<sym w:font="Symbol" w:char="F06D"/>'), "g"], "50 µg"),
        ([r("m\uf0b1", '<rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>')], "µ±"),
        ([r("m", '<rFonts w:ascii="Arial" w:cs="Symbol"/>')], "m"),
        (["10", r("-", RAISED), r("6", RAISED)], "10⁻⁶"),
        (["H", r("2", val("vertAlign", "subscript")), "O"], "H₂O"),
        (
            ["10", r("6", val("position", 6)), " and 10", r("3", val("position", "3pt"))],
            "10⁶ and 10³",
        ),
        ([r("All 12", val("position", 8))], "All 12"),
        ([r("30", "<dstrike/>"), r("60", val("strike", 0))], "~~30~~60"),
        ([f"<del>{r('<delText>5</delText>')}</del><ins>{r('7')}</ins>"], "~~5~~7"),
        ([f"<moveFrom>{r('A')}</moveFrom>", "B", f"<moveTo>{r('A')}</moveTo>"], "BA"),
        ([r(f"<ruby><rt>{r('かん')}</rt><rubyBase>{r('漢')}</rubyBase></ruby>")], "漢(かん)"),
        (["<oMath><rad><deg/><e><r><t>49</t></r></e></rad></oMath>"], r"\(\sqrt{49}\)"),
        ([field("REF total", "40")], "40"),
        ([field(field("MERGEFIELD a", "inner"), "outer")], "outer"),
        ([field(r'SYMBOL 177 \f "Symbol"'), "1"], "±1"),
        ([field(r"EQ \f(1,\r(3,x))")], r"\(\frac{1}{\sqrt[3]{x}}\)"),
        ([field(r'EQ \* jc2 \* "Font:MS Mincho" \o\ad(\s\up 9(かん),漢)')], "漢(かん)"),
        ([field("MACROBUTTON None Sign here")], "Sign here"),
        ([field("FORMCHECKBOX", form=f"<checkBox>{val('default', 1)}</checkBox>")], "☒"),
        (
            [
                field(
                    "FORMCHECKBOX",
                    form=f"<checkBox>{val('default', 1)}{val('checked', 0)}</checkBox>",
                )
            ],
            "☐",
        ),
        (
            [
                field(
                    "FORMDROPDOWN",
                    form=f"<ddList>{val('result', 1)}{CHOICES}</ddList>",
                )
            ],
            "Yes",
        ),
        ([control(f"<checkbox>{val('checked', 1)}</checkbox>", r("x"))], "☒"),
        (
            ["Due: ", control("<showingPlcHdr/>", r("Pick a date"))],
            "Due: [placeholder: Pick a date]",
        ),
        (["Due: ", control("<date/>", r("1 May"))], "Due: 1 May"),
    ],
)
def test_a_paragraph_reads_as_word_shows_it(lines_of, omissions, namespace, runs, expected):
    assert lines_of(p(*runs), namespace) == [expected]
    assert not omissions


def test_formatting_is_inherited_and_two_kinds_of_style_cancel_out(lines_of):
    styles = (
        style("Old", STRUCK)
        + style("Older", STRUCK, val("basedOn", "Old"))
        + style("Up", RAISED)
        + style("Power", "", val("basedOn", "Up"))
    )
    runs = ["a ", r("b ", val("rStyle", "Old")), r("c", val("strike", "false"))]
    body = p(*runs, r("2", val("rStyle", "Power")), properties=val("pStyle", "Older"))
    assert lines_of(body, styles=styles) == ["~~a~~ b c~~²~~"]


def test_defaults_and_a_tables_style_reach_its_cells(lines_of):
    defaults = '<rPrDefault><rPr><rFonts w:ascii="Symbol"/></rPr></rPrDefault>'
    last_row = f'<tblStylePr w:type="lastRow"><rPr>{STRUCK}</rPr></tblStylePr>'
    styles = f"<docDefaults>{defaults}</docDefaults>" + style("Grid", "", last_row)
    look = val("tblStyle", "Grid") + val("tblLook", "0040")
    body = table(tc("a") + tc("b"), tc("1") + tc("2"), properties=look)
    assert lines_of(body, styles=styles) == ["α | β", "~~1~~ | ~~2~~"]


def test_hidden_text_is_counted_and_takes_its_notes_with_it(lines_of, omissions):
    secret = r("se", HIDDEN) + r("cret", val("rStyle", "Secret"))
    marks = reference("footnote", 0, HIDDEN) + reference("comment", 0, HIDDEN)
    assert lines_of(
        p("Open", secret, marks, "."),
        styles=style("Secret", HIDDEN),
        footnotes=notes("footnote", "Margin is 40%"),
        comments=notes("comment", "Hush"),
    ) == ["Open."]
    assert omissions == {"hidden_text": 3}


def test_an_index_entry_is_no_hidden_text(lines_of, omissions):
    assert lines_of(p("Kiln", field(r("<instrText>XE kiln</instrText>", HIDDEN)))) == ["Kiln"]
    assert not omissions


def test_what_is_not_understood_is_counted(lines_of, omissions):
    odd = r('<sym w:font="Runes" w:char="F041"/>')
    body = p("a", odd, "<new>b</new>", r("<new>c</new>"), "<empty/>") + "<new>d</new>"
    assert lines_of(body) == ["a�"]
    assert omissions == {"unknown": 3, "character": 1}


@pytest.mark.parametrize(
    "properties", ['<framePr w:dropCap="drop"/>', "<rPr><del/></rPr>", f"<rPr>{HIDDEN}</rPr>"]
)
def test_a_paragraph_without_an_end_goes_on_in_the_next(lines_of, properties):
    assert lines_of(p("N", properties=properties) + p("ever") + p("Then")) == ["Never", "Then"]


def test_a_deletion_across_paragraphs_keeps_its_words_apart(lines_of):
    first = p("Pay ", f"<del>{r('10')}</del>", properties="<rPr><del/></rPr>")
    assert lines_of(first + p(f"<del>{r('20')}</del>", " now")) == ["Pay ~~10 20~~ now"]


@pytest.mark.parametrize(
    ("number", "kind", "spelled"),
    [
        (28, "lowerLetter", "bb"),
        (7, "decimalZero", "07"),
        (10**9, "upperRoman", "1000000000"),
        (12, "chineseCountingThousand", "十二"),
        (110, "chineseCountingThousand", "一百一十"),
        (1001, "chineseCountingThousand", "一千零一"),
        (112, "englishOrdinal", "112th"),
        (23, "englishOrdinal", "23rd"),
        (101, "japaneseCounting", "百一"),
    ],
)
def test_a_number_is_spelled_in_its_style(number, kind, spelled):
    assert spell(number, kind) == spelled


def test_a_deleted_clause_stays_apart_and_takes_no_number(lines_of):
    gone = item(f"<del>{r('Fees')}</del>", more="<rPr><del/></rPr>")
    lines = lines_of(
        item("Term") + gone + item("Law"), numbering=numbering(level(0, "decimal", "%1."))
    )
    assert lines == ["1. Term", "~~Fees~~", "2. Law"]


def test_lists_count_by_their_levels_and_restarts(lines_of):
    rules = numbering(
        level(0, "upperRoman", "%1."),
        level(1, "lowerLetter", "%1.%2", "<isLgl/>"),
        level(2, "chineseCounting", "(%3)"),
        level(3, "bullet", "\uf0fe", '<rPr><rFonts w:ascii="Wingdings"/></rPr>'),
        second=f'<lvlOverride w:ilvl="0">{val("startOverride", 9)}</lvlOverride>',
    )
    body = item("a") + item("b", 1) + item("c") + item("d", 2) + item("e", 1) + item("f", 3)
    lines = lines_of(body + item("g", used=2) + item("h", used=0), numbering=rules)
    assert lines == ["I. a", "1.1 b", "II. c", "(一) d", "2.2 e", "☑ f", "IX. g", "h"]


def test_notes_and_comments_have_the_marks_that_the_document_shows(lines_of):
    own = r('<footnoteReference w:id="2" w:customMarkFollows="1"/><t>*</t>', RAISED)
    body = p("A", reference("footnote", 1, RAISED), own, reference("footnote", 0))
    body += p("B", reference("endnote", 0), reference("comment", 7))
    assert lines_of(
        body + f"<sectPr><footnotePr>{val('numStart', 4)}</footnotePr></sectPr>",
        footnotes=notes("footnote", "Later", "Sooner", "* Starred"),
        endnotes=notes("endnote", "Last"),
        comments=f'<comment w:id="7" w:author="Al">{p("Why?")}</comment>',
    ) == [
        *("A[^4][^*][^5]", "B[^i][^comment 1]"),
        *("Notes", "[^5] Later", "[^4] Sooner", "[^*] Starred", "[^i] Last"),
        *("Comments", "[^comment 1] Al: Why?"),
    ]


def test_notes_of_one_number_are_told_apart(lines_of):
    assert lines_of(
        p("A", reference("footnote", 0), reference("endnote", 0)),
        footnotes=notes("footnote", "Foot"),
        endnotes=notes("endnote", "End"),
        settings=f"<endnotePr>{val('numFmt', 'decimal')}</endnotePr>",
    ) == ["A[^1][^1-2]", "Notes", "[^1] Foot", "[^1-2] End"]


def test_a_text_box_is_read_once_after_its_paragraph(lines_of, omissions):
    box = f"<txbxContent>{p('Boxed')}</txbxContent>"
    new = f'<Choice Requires="wps"><drawing><wsp><txbx>{box}</txbx></wsp></drawing></Choice>'
    old = f"<Fallback><pict><shape>{box}</shape></pict></Fallback>"
    art = r('<pict><shape><textpath string="DRAFT"/></shape></pict>')
    unseen = r(f'<pict><shape style="visibility:hidden">{box}</shape></pict>')
    body = p("Be", r(f"<AlternateContent>{new}{old}</AlternateContent>"), "fore", art, unseen)
    assert lines_of(body) == ["Before", "Boxed", "DRAFT"]
    assert omissions == {"hidden_text": 1}


def test_merged_cells_fill_the_places_that_they_cover(tmp_path):
    body = table(
        tc("700", val("gridSpan", 2) + val("vMerge", "restart")) + tc("a"),
        tc("", val("gridSpan", 2) + "<vMerge/>") + control("", tc("b")),
        f"<trPr>{val('gridBefore', 1)}</trPr>"
        + tc("c", val("hMerge", "restart"))
        + tc("", "<hMerge/>"),
    )
    (path := tmp_path / "merged").write_bytes(document(body))
    parts = read_parts(Source(path, "merged", LIMITS, None, lambda _: None, read_parts))
    beside = Cell("700", merged=Merged.LEFT)
    assert [part.cells for part in parts if isinstance(part, Row)] == [
        ["700", beside, "a"],
        [Cell("700", merged=Merged.ABOVE), beside, "b"],
        ["", "c", Cell("c", merged=Merged.LEFT)],
    ]


def test_deleted_rows_are_struck_and_hidden_ones_left_out(lines_of, omissions):
    body = table(
        tc("Item") + tc("Cost"),
        "<trPr><del/></trPr>" + tc("Tea") + tc("3"),
        "<trPr><hidden/></trPr>" + tc("Gin") + tc("9"),
        tc("Jam") + tc(table(tc("small") + tc("1"), tc("large") + tc("2"))),
    )
    assert lines_of(body) == ["Item | Cost", "~~Tea~~ | ~~3~~", "Jam | [small; 1] [large; 2]"]
    assert omissions == {"hidden_row": 1}


def test_a_header_that_no_page_shows_is_left_out(lines_of, omissions):
    named = '<headerReference r:id="header1"/><headerReference w:type="first" r:id="header2"/>'
    headers = {"header1": p("For Acme"), "header2": p("For the last client")}
    assert lines_of(f"<sectPr>{named}</sectPr>", **headers) == ["Headers and footers", "For Acme"]
    assert omissions == {"hidden_text": 1}
    assert lines_of(f"<sectPr>{named}<titlePg/></sectPr>", **headers)[-1] == "For the last client"


def test_embedded_files_are_read_in_their_place(lines_of, omissions):
    book, inner = openpyxl.Workbook(), docx.Document()
    book.active.append(["Rent", 700])
    inner.add_paragraph("Inserted")
    book.save(sheet := io.BytesIO())
    inner.save(chunk := io.BytesIO())
    pasted = r('<object><shape><imagedata r:id="x"/></shape><OLEObject r:id="package"/></object>')
    linked = r('<object><OLEObject r:id="elsewhere"/></object>')
    body = p(pasted, linked) + '<altChunk r:id="aFChunk"/>' + p("End")
    lines = lines_of(body, package=sheet.getvalue(), aFChunk=chunk.getvalue())
    assert lines[-3:] == ["Rent | 700", "Inserted", "End"]
    assert omissions == {"object": 1}


@pytest.mark.parametrize("kind", ["ordinal", "cardinalText", "ordinalText"])
def test_a_list_number_in_words_is_given_as_a_figure_and_reported(lines_of, omissions, kind):
    assert lines_of(item("Term"), numbering=numbering(level(0, kind, "%1."))) == ["1. Term"]
    assert omissions == {"wording": 1}


def test_a_number_that_the_file_does_not_store_is_reported(lines_of, omissions):
    simple = '<fldSimple w:instr=" AUTONUM "/>'
    body = (
        p(field("LISTNUM"), "a")
        + p(simple, field(r"SEQ Table \h"), "b")
        + p(field("LISTNUM", "3) "), "c")
    )
    assert lines_of(body) == ["a", "b", "3) c"]
    assert omissions == {"numbering": 2}


def test_notes_that_each_page_numbers_afresh_count_on_and_are_reported(lines_of, omissions):
    body = p("a", reference("footnote", 0), "b", reference("footnote", 1))
    body += f"<sectPr><footnotePr>{val('numRestart', 'eachPage')}</footnotePr></sectPr>"
    assert lines_of(body, footnotes=notes("footnote", "x", "y"))[0] == "a[^1]b[^2]"
    assert omissions == {"numbering": 1}


def test_tables_that_one_row_lays_out_side_by_side_are_tables(lines_of):
    left, right = (table(tc(name) + tc("12"), tc("Nut") + tc("34")) for name in ("Pin", "Bolt"))
    assert {"Pin | 12", "Bolt | 12"} <= set(lines_of(table(tc(left + p()) + tc(right + p()))))


def test_an_english_document_has_english_ordinals(lines_of, omissions):
    styles = (
        f"<docDefaults><rPrDefault><rPr>{val('lang', 'en-GB')}</rPr></rPrDefault></docDefaults>"
    )
    rules = numbering(level(0, "ordinal", "%1"))
    assert lines_of(item("a") + item("b"), numbering=rules, styles=styles) == ["1st a", "2nd b"]
    assert not omissions


def test_a_level_of_bullets_adds_nothing_to_the_numbers_below_it(lines_of):
    rules = numbering(level(0, "bullet", "o") + level(1, "decimal", "%1%2."))
    assert lines_of(item("Term", 1), numbering=rules) == ["1. Term"]
