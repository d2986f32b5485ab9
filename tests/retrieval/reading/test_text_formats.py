import json
from email.message import EmailMessage

import pytest

from retrieval.reading import Kind, UnreadableError, as_text, read_html
from retrieval.reading.encodings import decode
from tests.support.pdfs import lines, pdf

TABLE = "Größe,Preis\nklein,3 €\ngroß,5 €\n"
READ = "Größe | Preis\nklein | 3 €\ngroß | 5 €"
SAVED = {
    "plain": TABLE,
    "semicolons": TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "bars": TABLE.replace(",", "|"),
    "declared": "sep=;\n" + TABLE.replace(",", ";"),
    "crlf": TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "empty rows": "\n,\n" + TABLE.replace("\n", "\n\n,\n"),
    "empty columns": "".join(f",{line},,\n" for line in TABLE.splitlines()),
    "quoted": '"Größe", "Preis"\n"klein","3\xa0€"\n"groß","5\n€"',
    "decomposed": TABLE.replace("ö", "o\u0308"),
    "end of file mark": TABLE + "\x1a",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(text_of, form, encoding):
    assert text_of(SAVED[form].encode(encoding), "prices.csv") == READ


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe;Preis\n", "cp1252"),
        (TABLE, "cp1252"),
        ("It’s £5 – at the café", "cp1252"),
        ("Name;Ort\nMüller;Köln\n\x1a", "cp1252"),
        ("José Müller\nSøren and Zoë, François", "cp1252"),
        pytest.param("day,high\n" + "2024-01-05,21°C\n" * 50, "cp1252", id="degrees"),
        pytest.param("plain words\n" * 20_000 + "Яблоко и груша", "cp1251", id="late Cyrillic"),
        ("Größe;Preis\nKäse;Müller", "mac_roman"),
        ("名称,价格\n苹果,5\n香蕉,3", "gbk"),
        ("名稱,價格\n蘋果,5\n香蕉,3", "big5"),
        ("名前,価格\nりんご,5", "cp932"),
        ("名前,価格\nりんご,5", "iso2022_jp"),
        ("이름,가격\n사과,5", "cp949"),
        ("Имя;Цена\nЯблоко;5", "cp1251"),
        ("Imię;Miasto\nŁukasz;Kraków\nMałgorzata;Łódź", "cp1250"),
        ("Şehir;Fiyat\nİstanbul;ağır ılık", "cp1254"),
        pytest.param("plain words\n" * 20_000 + "Größe", "cp1252", id="late accent"),
    ],
)
def test_legacy_encodings_read_like_utf8(text_of, text, encoding):
    assert text_of(text.encode(encoding)) == text_of(text)


@pytest.mark.parametrize("lines", [1, 40, 300])
@pytest.mark.parametrize("line", ["Größe für Bären.", "Привет, мир."])
def test_a_line_from_windows_does_not_spoil_a_utf8_file(line, lines):
    text = f"{line}\n" * lines
    assert decode(text.encode() + b"caf\xe9 au lait") == f"{text}caf\ufffd au lait"


@pytest.mark.parametrize(
    ("text", "saved_as", "declared"),
    [
        ("tea £3, it’s 20°C", "cp1252", "ISO-8859-1"),
        ("Ilość", "iso8859-2", "latin2"),
        ("①番", "cp932", "Shift_JIS"),
        ("会議", "iso2022_jp", "ISO-2022-JP"),
        ("Größe", "utf-8", "windows-1251"),
        ("Größe", "utf-16", "windows-1252"),
        ("plain", "ascii", "utf-16"),
        ("Größe;Preis", "cp1252", "us-ascii"),
        ("Größe;Preis", "cp1252", "no such thing"),
    ],
)
def test_a_declared_encoding_counts_unless_the_bytes_say_otherwise(text, saved_as, declared):
    assert decode(text.encode(saved_as), declared) == text


@pytest.mark.parametrize(
    "text", ["a,b\n1,\x002\n", "Item,Sold\nSeal\0,12\n", "Ort,Zahl\nKöln,\0\n", "a,b\n\0\n1,2\n"]
)
def test_utf8_with_a_stray_nul_is_utf8(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Item,Sold\nSeal,12\n", "Город,Число\nМосква,12\nКазань,7\n"])
def test_utf16_without_a_mark_is_not_taken_for_utf8_with_nuls(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_a_stray_byte_does_not_spoil_a_page_that_declares_utf8():
    assert decode("Größe ".encode() + b"caf\xe9 au lait", "utf-8") == "Größe caf\ufffd au lait"


def test_a_table_is_recognised_without_its_name_and_prose_is_not(text_of):
    assert text_of(TABLE.replace(",", ";"), "export.txt") == READ
    assert text_of("Well, yes.\nThen again, no.") == "Well, yes.\nThen again, no."


@pytest.mark.parametrize("title", ["Prices, 2024\n\n", "Prices, 2024;\n;\n"])
def test_a_title_and_a_footnote_are_not_rows(text_of, title):
    saved = title + TABLE.replace(",", ";") + "\nSource: the shop\n"
    assert text_of(saved, "a.csv") == f"Prices, 2024\n\n{READ}\n\nSource: the shop"


def test_decimal_commas_do_not_split_cells(text_of):
    assert text_of("a;b\n1,5;2,5\n3,5;4,5", "a.csv") == "a | b\n1,5 | 2,5\n3,5 | 4,5"


def test_a_row_of_units_joins_the_header(text_of):
    text = text_of("Part,Mass,Price\n,kg,€\nSeal,1,3\nRotor,9,40\n", "a.csv")
    assert text.startswith("Part | Mass (kg) | Price (€)\nSeal")
    text = text_of("Part,Colour\n,red\nSeal,blue\nRotor,green\n", "a.csv")
    assert text.startswith("Part | Colour\n| red\n")


def test_an_unclosed_quote_is_named_instead_of_swallowing_rows(text_of):
    with pytest.raises(UnreadableError, match=r"Row 2 .* never closed"):
        text_of('a,b\n"x,1\ny,2\nz,3\n', "a.csv")


def test_markdown_keeps_its_structure(blocks_of):
    source = "Guide\n=====\n## Set up\nRun it.\n```sh\n# no heading\n  go\n```\n"
    source += "|a|b|\n|-|-|\n|1|2|\n## End"
    assert [(b.kind, b.text, b.heading) for b in blocks_of(source)][2:] == [
        (Kind.PARAGRAPH, "Run it.", "Guide > Set up"),
        (Kind.CODE, "# no heading\n  go", "Guide > Set up"),
        (Kind.ROW, "1 | 2", "Guide > Set up"),
        (Kind.HEADING, "End", "Guide > End"),
    ]


def test_code_keeps_its_indentation_and_its_definitions_whole(blocks_of):
    first, second = "# Adds.\ndef f(a):\n    b = 1\n\n    return a + b", "def g():\n    pass"
    assert [b.text for b in blocks_of(f"{first}\n\n\n{second}\n", "a.py")] == [first, second]


@pytest.mark.parametrize("options", [{}, {"indent": 2}, {"ensure_ascii": False}])
def test_json_reads_the_same_in_any_layout(text_of, options):
    value = {"staff": [{"name": "Zoë", "tags": ["a", "b"]}, {"name": "Bo", "pay": {"day": 1.5}}]}
    assert text_of(json.dumps(value, **options)) == (
        "staff.name: Zoë\nstaff.tags: a, b\n\nstaff.name: Bo\nstaff.pay.day: 1.5\n\n"
        "The list staff has 2 items."
    )


def test_json_on_one_very_long_line_loses_nothing(blocks_of):
    records = [{"n": f"some words {n}"} for n in range(50_000)]
    *read, note = (block.text for block in blocks_of(json.dumps(records)))
    assert read == [f"n: {record['n']}" for record in records]
    assert note == "The list has 50000 items."


def test_a_page_gives_what_a_reader_sees(text_of):
    page = """<!doctype html><meta charset=windows-1251><nav>Menu</nav><script>x("<p>")</script>
    <h1>Цены</h1><p>One <b>bo</b>ld&nbsp;word<p hidden>No<ol><li>First<li>Second</ol>
    <table><tr><th>Team<th>Name<tr><td rowspan=2>Red<td>Al<tr><td>Bo</table>"""
    assert text_of(page.encode("cp1251"), "page.txt") == (
        "Цены\n\nOne bold word\n\n1. First\n2. Second\n\nTeam | Name\nRed | Al\nRed | Bo"
    )


def test_a_table_that_only_lays_out_a_page_is_no_table():
    page = "<table><tr><td>Side<td><h2>News</h2><p>It rained.</table>"
    assert "".join(as_text(read_html(page))) == "Side\n\nNews\n\nIt rained.\n"
    assert list(read_html(b"")) == []


def test_mail_is_read_with_its_attachments_and_a_bad_one_is_named(blocks_of):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "Zoë <z@example.org>", "b@example.org", "Größe"
    mail.set_content("Grüße!", charset="latin-1", cte="quoted-printable")
    mail.add_alternative("<p>Grüße!</p>", subtype="html")
    for name, locked in (("open.pdf", False), ("shut.pdf", True)):
        content = pdf([lines("The code is 4711.")], locked)
        mail.add_attachment(content, "application", "pdf", filename=name)
    blocks = blocks_of(mail.as_bytes())
    fields, body, opened, shut = (b for b in blocks if b.kind == Kind.PARAGRAPH)
    assert (fields.text, body.text) == ("From: Zoë <z@example.org>\nTo: b@example.org", "Grüße!")
    assert (opened.text, opened.heading) == ("The code is 4711.", "Größe > Attachment: open.pdf")
    assert "password" in shut.text


def test_a_mailbox_gives_each_message(blocks_of):
    one = "From a@b Mon Jan  1 10:00:00 2024\nFrom: a@b\nTo: c@d\nSubject: {0}\n\nBody {0}\n\n"
    bodies = [b for b in blocks_of(one.format("A") + one.format("B")) if "Body" in b.text]
    assert [(b.heading, b.text) for b in bodies] == [("A", "Body A"), ("B", "Body B")]
