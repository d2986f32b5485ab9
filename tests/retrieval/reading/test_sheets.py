import hashlib
import io
import re
import struct
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import olefile
import pytest
from msoffcrypto import OfficeFile
from msoffcrypto.method.rc4 import DocumentRC4

from retrieval.reading import LIMITS, UnreadableError
from retrieval.reading.formats import read_parts
from retrieval.reading.formats.ole.storage import as_file
from retrieval.reading.formats.sheets.areas import area_of
from retrieval.reading.formats.sheets.sheet import DefinedTable
from retrieval.reading.formats.sheets.totals import is_total
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Row, Source
from retrieval.tables.cells import Cell, Merged, text_of
from tests.support import workbooks
from tests.support.workbooks import workbook

FILES = Path(__file__).parent / "files"
SHEET = "xl/worksheets/sheet1.xml"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@pytest.fixture
def sheets_of(tmp_path, omissions):
    def sheets_of(content, limits=LIMITS):
        (path := tmp_path / "upload").write_bytes(content)
        source = Source(path, "file", limits, None, lambda _: None, read_parts, omissions=omissions)
        sheets = {}
        for part in read_parts(source):
            if isinstance(part, Heading):
                parts = sheets[part.text] = []
            elif isinstance(part, Row) or part.text.strip():
                parts.append(part)
        return sheets

    return sheets_of


@pytest.fixture(params=["xlsx", "xls", "ods"])
def sheets(request, sheets_of):
    path = FILES / f"workbook.{request.param}"
    return sheets_of(workbooks.whole() if request.param == "xlsx" else path.read_bytes())


def lines(parts):
    return [" | ".join(map(text_of, p.cells)) if isinstance(p, Row) else p.text for p in parts]


def edited(content, changes):
    """Each change is a new part, or a pattern and what replaces it."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    for name, change in changes.items():
        text = change if isinstance(change, str) else re.sub(*change, members[name].decode())
        assert text.encode() != members.get(name)
        members[name] = text
    return zipped(members)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def link(kind, target):
    return f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{target}"/>'


def test_numbers_keep_their_formats_and_values(sheets):
    assert [cell for row in sheets["Numbers"] for cell in row.cells] == [
        Cell("1,234.50 kr", "1234.5", "kr"),
        Cell("-CHF 20.00", "-20", "CHF"),
        Cell("(7)", "-7"),
        Cell("12.5%", "12.5", "%"),
        Cell("5 (stored as 4.6)", "4.6"),
        Cell("2.5M (stored as 2500000)", "2500000"),
        Cell("1 1/2", "1.5"),
        Cell("1.23E+04", "12300"),
        Cell("00501", "501"),
        Cell("(555) 123-4567", "5551234567"),
        Cell("2024-03-01", moment="2024-03-01"),
        Cell("36:00", "36", "h"),
    ]


def test_raised_lowered_struck_and_symbol_text_survive(sheets):
    assert lines(sheets["Fonts"]) == [
        "10⁶ | H₂O | ~~30~~ 60 days | 50 µg",
        "~~Cancelled~~ | ~~30~~ | ✓",
    ]


def test_a_merged_cell_covers_its_places_even_if_its_first_row_is_hidden(sheets):
    beside, figure = Cell("Staff", merged=Merged.LEFT), Cell("700", "700")
    assert sheets["Merged"] == [
        Row(["Staff", beside, beside], number=1),
        Row(["Sales", "Bo", figure], number=3),
        Row(
            [Cell("Sales", merged=Merged.ABOVE), "Cy", replace(figure, merged=Merged.ABOVE)],
            number=4,
        ),
        Row([]),
        Row(["After a gap"], number=7),
    ]


def test_what_is_hidden_is_left_out_and_counted(sheets, omissions):
    assert "Secret" not in str(sheets)
    assert lines(sheets["Hidden"]) == ["Item | Cost", "Desk | 4"]
    assert +omissions == {
        Omitted.HIDDEN_SHEET: 1,
        Omitted.HIDDEN_ROW: 2,
        Omitted.HIDDEN_COLUMN: 1,
        Omitted.HIDDEN_CELL: 1,
        Omitted.HIDDEN_TEXT: 1,
    }


def test_rows_that_a_filter_hides_are_read(sheets):
    assert lines(sheets["Filtered"]) == ["Region | Sum", "East | 1", "West | 2", "East | 3"]


def test_totals_are_told_by_their_formulas(sheets):
    totals = [[cell.is_total for cell in row.cells] for row in sheets["Totals"]]
    assert totals == [[False] * 4, [False] * 5, [True] * 2, [True] * 2]


def test_comments_text_boxes_and_margins_follow_the_rows(sheets):
    row, comment, *rest = lines(sheets["Around"])
    assert row == "Pump | 480[^comment B1]"
    assert re.fullmatch(r"\[\^comment B1\] On B1 \(480\)(, by Al)?: Quote expired", comment)
    assert rest == [
        "Costs are in thousands.",
        "Header: Draft & confidential",
        "Footer: Page # of #",
    ]


def test_a_chart_is_a_table_of_its_series(sheets):
    assert lines(sheets["Charted"])[3:] == [
        "Chart: Rents",
        "Category | Rent",
        "May | 3",
        "June | 4",
    ]


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_tick_boxes_stand_in_their_rows(sheets_of, extension):
    form = sheets_of((FILES / f"tick-boxes.{extension}").read_bytes())["Form"]
    assert lines(form) == ["Pump | ☒ Paid", "Desk | ☐ Paid", "Footer: Page #"]


def test_excels_tick_box_has_its_state_in_the_old_drawing(sheets_of):
    box = (
        '<v:shape><v:textbox><div>Paid<br></div></v:textbox><x:ClientData ObjectType="Checkbox">'
        "<x:Anchor>1, 2, 0, 17, 2, 9, 2, 1</x:Anchor><x:Checked>1</x:Checked></x:ClientData>"
        "</v:shape></xml>"
    )
    content = edited(workbook(workbooks.around), {"xl/drawings/vmlDrawing1.vml": ("</xml>", box)})
    assert sheets_of(content)["Around"][1] == Row(["", "☒ Paid"], number=2)


def test_a_row_that_passes_the_filter_was_hidden_by_a_person(sheets_of, omissions):
    content = edited(workbook(workbooks.filtered), {SHEET: ('<row r="4"', r'\g<0> hidden="1"')})
    assert lines(sheets_of(content)["Filtered"]) == ["Region | Sum", "East | 1", "West | 2"]
    assert omissions == {Omitted.HIDDEN_ROW: 1}


def test_a_filter_without_criteria_hides_nothing(sheets_of):
    content = edited(workbook(workbooks.filtered), {SHEET: ("<filterColumn.*</filterColumn>", "")})
    assert "West | 2" not in lines(sheets_of(content)["Filtered"])


def test_a_table_names_its_header_and_its_totals(sheets_of):
    def costs(book, sheet):
        columns = [{"total_string": "All"}, {"total_function": "sum", "total_value": 3}]
        sheet.add_table("A1:B3", {"columns": columns, "data": [["Desk", 3]], "total_row": True})

    header, row, total = sheets_of(workbook(costs))["Costs"]
    assert (header.is_header, row.is_header) == (True, False)
    assert total.cells == [Cell("All", is_total=True), Cell("3", "3", is_total=True)]
    assert sheets_of((FILES / "workbook.ods").read_bytes())["Charted"][0].is_header


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("SUM(B2:B9)", True),
        ("SUM($A$2:$C$9)", True),
        ("SUM(B9)", True),
        ("_xlfn.AGGREGATE(9,6,B2:B9)", True),
        ("SUMIF(A2:A9,A10,B2:B9)", True),
        ("ROUND(B2-B5,2)", True),
        ("SUM(Costs[Rent])", True),
        ("SUM(Costs[Month])", False),
        ("SUM('B 2'!B2:B9)", False),
        ("SUM(AB2:AB9)", False),
        ("B9", False),
        ("B9+1", False),
        ("B9+$B$1", False),
        ("MAX(B$1:B9)+1", False),
        ("SUM(B9,A10)", False),
        ("B8*B9", False),
        ('"B2+B3"', False),
    ],
)
def test_a_total_is_worked_out_from_other_rows_of_its_column(formula, expected):
    table = DefinedTable(area_of("A1:B9"), True, False, "Costs", ("Month", "Rent"))
    assert is_total(formula, 9, 1, [table]) is expected


def test_a_shared_formula_is_a_total_in_each_of_its_cells(sheets_of):
    shared = r'<f t="shared" ref="A3:B3" si="0">SUM(A1:A2)</f>\1<f t="shared" si="0"/>'
    change = (r"<f>SUM\(A1:A2\)</f>(.*)<f>SUM\(B1:B2\)</f>", shared)
    row = sheets_of(edited(workbook(workbooks.totals), {SHEET: change}))["Totals"][2]
    assert [cell.is_total for cell in row.cells] == [True, True]


@pytest.mark.parametrize("result", [0, ""])
def test_a_formula_that_was_never_calculated_is_not_a_zero(sheets_of, omissions, result):
    def sums(book, sheet):
        sheet.write_formula("A1", "=1+2", None, result)

    assert lines(sheets_of(workbook(sums))["Sums"]) == ["=1+2"]
    assert omissions == {Omitted.FORMULA: 1}


def test_a_thread_replaces_the_note_that_copies_it(sheets_of):
    said = '<threadedComment ref="B1" personId="p"><text>{}</text></threadedComment>'.format
    changes = {
        "xl/thread.xml": f"<ThreadedComments>{said('Too much?')}{said('No.')}</ThreadedComments>",
        "xl/people.xml": '<personList><person id="p" displayName="Bo"/></personList>',
        "xl/_rels/workbook.xml.rels": ("(?=</Relationships>)", link("person", "people.xml")),
        "xl/worksheets/_rels/sheet1.xml.rels": (
            "(?=</Relationships>)",
            link("threadedComment", "../thread.xml"),
        ),
    }
    read = lines(sheets_of(edited(workbook(workbooks.around), changes))["Around"])
    assert [line.partition("by ")[2] for line in read[1:4]] == ["Bo: Too much?", "Bo: No.", ""]


@pytest.mark.parametrize("end", ["</worksheet>", "</row></sheetData>", "</c></row></sheetData>"])
def test_text_in_an_unknown_element_is_counted(sheets_of, omissions, end):
    sheets_of(edited(workbook(workbooks.totals), {SHEET: (end, r"<novel>Words</novel>\g<0>")}))
    assert omissions == {Omitted.UNKNOWN: 1}


def test_merged_cells_are_found_behind_many_rows(sheets_of):
    padded = edited(workbook(workbooks.merged), {SHEET: ("</row>", "</row>" + " " * 500_000)})
    assert lines(sheets_of(padded)["Merged"])[0] == "Staff | Staff | Staff"


def test_spans_and_repeats_count_against_the_limit(sheets_of):
    spanned = edited(workbook(workbooks.merged), {SHEET: ("A1:C1", "A1:XFD1048576")})
    repeat = ("<table:table-row ", r'\g<0>table:number-rows-repeated="999999" ')
    repeated = edited((FILES / "tick-boxes.ods").read_bytes(), {"content.xml": repeat})
    for content in (spanned, repeated):
        with pytest.raises(UnreadableError, match="more than the limit"):
            sheets_of(content, replace(LIMITS, unpacked_bytes=1 << 20))


def test_an_old_workbook_with_a_password_is_refused_as_locked(sheets_of):
    content = (FILES / "workbook.xls").read_bytes()
    code_page, password = b"\x42\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00"
    with pytest.raises(UnreadableError, match="locked"):
        sheets_of(content.replace(code_page, password, 1))


def test_a_wrong_count_of_strings_in_an_old_workbook_is_borne(sheets_of):
    content = (FILES / "workbook.xls").read_bytes()
    wrong, count = re.subn(
        rb"(\xfc\x00...\0\0\0).\0\0\0", b"\\1\0\1\0\0", content, count=1, flags=re.DOTALL
    )
    assert count
    assert sheets_of(wrong) == sheets_of(content)


def record(kind, layout="", *fields, tail=b""):
    body = struct.pack(f"<{layout}", *fields) + tail
    head = ([n] if n < 128 else [n & 127 | 128, n >> 7] for n in (kind, len(body)))
    return b"".join(map(bytes, head)) + body


def wide(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def binary_workbook():
    def row(place, flags=0):
        return record(0, "IIHHxI", place, 0, 300, flags, 0)

    def font(flags, script):
        return record(43, "4H13x", 220, flags, 400, script, tail=wide("Arial"))

    def style(pattern, font):
        return record(47, "3H10x", 0, pattern, font)

    hidden = 0x1000
    adding = struct.pack("<B2I2H", 0x25, 1, 2, 0xC002, 0xC002) + b"\x19\x10\0\0"
    sheet = [
        record(129), record(390), record(60, "4IH", 1, 1, 2000, 0, 1), record(391), record(145),
        row(0), record(7, "3I", 0, 0, 0), record(6, "2I", 1, 0, tail=wide("Secret")),
        row(1), record(6, "2I", 0, 2, tail=wide("East")), record(5, "2Id", 2, 1, 1.5),
        row(2, hidden), record(6, "2I", 0, 0, tail=wide("West")), record(2, "3I", 2, 1, 2 << 2 | 2),
        row(3, hidden), record(6, "2I", 0, 0, tail=wide("Secret")),
        row(4), record(9, "2IdHI", 2, 1, 3.5, 0, len(adding), tail=adding + bytes(4)),
        record(146), record(161, "4I", 0, 2, 0, 2), record(163, "IH", 0, 0),
        record(165, "2I", 0, 0), record(167, tail=wide("East")), record(166), record(164),
        record(162), record(177, "I", 1), record(176, "4I", 0, 0, 0, 2), record(178),
        record(479, "H", 0, tail=wide("&CDraft") + b"\xff" * 20), record(480), record(130),
    ]  # fmt: skip
    styles = [
        record(278), record(615, "I", 1), record(44, "H", 164, tail=wide('0.00 "kr"')), record(616),
        record(611, "I", 3), font(0, 0), font(0, 1), font(8, 0), record(612),
        record(617, "I", 3), style(0, 0), style(164, 0), style(0, 2), record(618), record(279),
    ]  # fmt: skip
    tabs = [
        record(156, "2I", 0, 1, tail=wide("worksheet") + wide("Costs")),
        record(156, "2I", 2, 2, tail=wide("worksheet") + wide("Secret")),
    ]
    area = record(19, "B", 1, tail=wide("m2") + struct.pack("<I2H", 1, 1, 1))
    links = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    parts = "".join(link(kind, f"{kind}.bin") for kind in ("worksheet", "styles", "sharedStrings"))
    return {
        "_rels/.rels": f"{links}{link('officeDocument', 'xl/workbook.bin')}</Relationships>",
        "xl/_rels/workbook.bin.rels": f"{links}{parts}</Relationships>",
        "xl/workbook.bin": b"".join([record(131), record(143), *tabs, record(144), record(132)]),
        "xl/worksheet.bin": b"".join(sheet),
        "xl/styles.bin": b"".join(styles),
        "xl/sharedStrings.bin": record(159, "2I", 1, 1) + area + record(160),
    }


def test_a_binary_workbook_reads_like_the_others(sheets_of, omissions):
    (sheet,) = sheets_of(zipped(binary_workbook())).values()
    assert lines(sheet) == [
        "m² | m²",
        "~~East~~ | 1.50 kr",
        "West | 2.00 kr",
        " | 3.50 kr",
        "Header: Draft",
    ]
    assert sheet[3].cells[1] == Cell("3.50 kr", "3.5", "kr", is_total=True)
    assert omissions == Counter([Omitted.HIDDEN_SHEET, Omitted.HIDDEN_ROW, Omitted.HIDDEN_CELL])


def test_a_binary_sheet_that_is_cut_short_is_refused(sheets_of):
    members = binary_workbook()
    members["xl/worksheet.bin"] = members["xl/worksheet.bin"][:60]
    with pytest.raises(UnreadableError, match="damaged"):
        sheets_of(zipped(members))


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_a_conditional_format_gives_a_unit_hides_and_strikes(sheets_of, omissions, kind):
    path = FILES / "conditional.ods"
    content = workbook(workbooks.conditional) if kind == "xlsx" else path.read_bytes()
    (sheet,) = sheets_of(content).values()
    assert lines(sheet)[:2] == ["EUR | 10.00 € |  | Open", "USD | 20 | 5 | ~~Done~~"]
    assert sheet[0].cells[1] == Cell("10.00 €", "10", "€")
    assert +omissions == {Omitted.HIDDEN_CELL: 1}


@pytest.mark.parametrize(
    ("test", "pattern", "shown", "counted"),
    [
        ('=$A$1="EUR"', '0 "€"', "7 €", 0),
        ('=$A$1="USD"', '0 "€"', "7", 0),
        ("=ISODD(A2)", '0 "€"', "7", 1),
        ("=ISODD(A2)", ";;;", "7", 1),
        ("=ISODD(A2)", "0.00", "7", 0),
    ],
)
def test_a_condition_is_tested_or_else_counted_where_it_matters(
    sheets_of, omissions, test, pattern, shown, counted
):
    def costs(book, sheet):
        sheet.write_column(0, 0, ["EUR", 7, 7])
        style = book.add_format({"num_format": pattern})
        sheet.conditional_format("A2:A3", {"type": "formula", "criteria": test, "format": style})

    assert lines(sheets_of(workbook(costs))["Costs"]) == ["EUR", shown, shown]
    assert omissions[Omitted.CONDITIONAL_FORMAT] == counted


def test_a_conditional_strike_in_an_old_workbook_is_counted(sheets_of, omissions):
    sheets_of((FILES / "conditional.xls").read_bytes())
    assert +omissions == {Omitted.CONDITIONAL_FORMAT: 1}


def test_a_conditional_format_that_hides_in_a_binary_workbook_is_counted(sheets_of, omissions):
    members = binary_workbook()
    members["xl/styles.bin"] += record(507, "6H", 0, 0, 1, 38, 12, 3, tail=b";\0" * 3)
    members["xl/worksheet.bin"] += record(461, "7I", 1, 0, 1, 1, 4, 2, 2) + record(
        463, "3I", 2, 1, 0
    )
    sheets_of(zipped(members))
    assert omissions[Omitted.CONDITIONAL_FORMAT] == 1


def test_a_cells_input_message_is_read_as_a_comment(sheets_of):
    def costs(book, sheet):
        sheet.write("A1", 7)
        sheet.data_validation("A1:A9", {"validate": "any", "input_message": "Without VAT"})

    assert lines(sheets_of(workbook(costs))["Costs"])[1] == "[^comment A1] On A1 (7): Without VAT"


def with_old_records(before, *added):
    """`before` the sheets, or else at the end of the last."""
    with olefile.OleFileIO(FILES / "tick-boxes.xls") as file:
        stream = file.openstream("Workbook").read()
    new = b"".join(struct.pack("<2H", kind, len(data)) + data for kind, data in added)
    if before:  # they take room from the author's name, since the sheets must stay where they are
        start = stream.index(struct.pack("<2H", 0x5C, 112))
        new += struct.pack("<2H", 0x5C, 112 - len(new)).ljust(116 - len(new))
        return as_file({"Workbook": stream[:start] + new + stream[start + 116 :]})
    end = stream.rindex(struct.pack("<2H", 0x0A, 0))
    return as_file({"Workbook": stream[:end] + new + stream[end:]})


def old_prompt(is_shown):
    texts = (struct.pack("<HB", len(t), 0) + t for t in (b"Net", b"\0", b"Without VAT", b"No"))
    place = struct.pack("<8x5H", 1, 19, 22, 4, 4)
    return with_old_records(
        False, (0x1BE, struct.pack("<I", is_shown << 18) + b"".join(texts) + place)
    )


def binary_prompt(is_shown):
    members = binary_workbook()
    texts = b"\xff" * 4 + wide("No") + wide("Net") + wide("Without VAT")
    members["xl/worksheet.bin"] += record(64, "6I", is_shown << 18, 1, 19, 22, 4, 4, tail=texts)
    return zipped(members)


def open_prompt(is_shown):
    validation = (
        '<table:content-validations><table:content-validation table:name="v"><table:help-message '
        f'table:title="Net" table:display="{str(is_shown).lower()}"><text:p>Without VAT</text:p>'
        "</table:help-message></table:content-validation></table:content-validations>"
    )
    rows = (
        '<table:table table:name="Costs"><table:table-row table:number-rows-repeated="19"/>'
        + '<table:table-row><table:table-cell table:number-columns-repeated="4"/>'
        '<table:table-cell table:content-validation-name="v"/></table:table-row>' * 2
    )
    body = (r"(?s)<table:table .*</table:table>", f"{validation}{rows}</table:table>")
    return edited((FILES / "tick-boxes.ods").read_bytes(), {"content.xml": body})


@pytest.mark.parametrize("is_shown", [True, False])
@pytest.mark.parametrize("prompted", [old_prompt, binary_prompt, open_prompt])
def test_an_input_message_is_read_once_in_each_format(sheets_of, prompted, is_shown):
    read = [line for sheet in sheets_of(prompted(is_shown)).values() for line in lines(sheet)]
    assert read.count("[^comment E20] On E20: Net: Without VAT") == is_shown


def linked(extension):
    if extension == "xls":
        return with_old_records(True, (0x59, struct.pack("<2H", 1, 0)), (0x59, bytes(4)))
    relation = link("externalLink", "copy") + "</Relationships>"
    if extension == "xlsx":
        copy = '<a><sheetData sheetId="0"><row/><row/></sheetData><sheetData sheetId="1"/></a>'
        changes = {"xl/_rels/workbook.xml.rels": ("</Relationships>", relation), "xl/copy": copy}
        return edited(workbook(workbooks.charted), changes)
    members, name = binary_workbook(), "xl/_rels/workbook.bin.rels"
    members[name] = members[name].replace("</Relationships>", relation)
    return zipped(members | {"xl/copy": b"".join(map(record, (363, 366, 366, 364, 363, 364)))})


@pytest.mark.parametrize("extension", ["xlsx", "xlsb", "xls"])
def test_a_copy_of_a_linked_sheet_is_counted_if_it_has_cells(sheets_of, omissions, extension):
    sheets_of(linked(extension))
    assert omissions[Omitted.HIDDEN_COPY] == 1


def test_a_chart_does_not_give_away_a_hidden_row(sheets_of):
    def charted(book, sheet):
        workbooks.charted(book, sheet)
        sheet.set_row(1, options={"hidden": True})

    read = lines(sheets_of(workbook(charted))["Charted"])
    assert read[-2:] == ["Category | Rent", "June | 4"]


def encrypted(path, password):
    """The record that names the author gives way to that of the password. RC4 undoes itself."""
    with olefile.OleFileIO(path) as file:
        stream = file.openstream("Workbook").read()
    salt = verifier = bytes(16)
    proof = io.BytesIO(verifier + hashlib.md5(verifier, usedforsecurity=False).digest())
    lock = struct.pack("<5H", 0x2F, 112, 1, 1, 1) + salt
    lock += DocumentRC4.decrypt(password, salt, proof).read()
    start = stream.index(struct.pack("<2H", 0x5C, 112))

    def with_lock(stream):
        return as_file({"Workbook": stream[:start] + lock + stream[start + len(lock) :]})

    file = OfficeFile(io.BytesIO(with_lock(stream)))
    file.load_key(password)
    file.decrypt(turned := io.BytesIO())
    with olefile.OleFileIO(turned) as file:
        return with_lock(file.openstream("Workbook").read())


def test_a_workbook_that_is_only_protected_against_changes_is_read(sheets_of):
    path = FILES / "workbook.xls"
    assert sheets_of(encrypted(path, "VelvetSweatshop")) == sheets_of(path.read_bytes())
    with pytest.raises(UnreadableError, match="locked with a password"):
        sheets_of(encrypted(path, "its own"))


def test_a_new_workbook_with_the_default_password_is_read(sheets_of):
    content = workbook(workbooks.charted)
    OfficeFile(io.BytesIO(content)).encrypt("VelvetSweatshop", protected := io.BytesIO())
    assert sheets_of(protected.getvalue()) == sheets_of(content)
