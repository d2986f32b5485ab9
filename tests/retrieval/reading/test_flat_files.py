import base64
import io
import zipfile

import docx
import pytest

from retrieval.reading import LIMITS, UnreadableError
from retrieval.reading.formats import read_parts
from retrieval.reading.parts import Row, Source

SPACE = "urn:schemas-microsoft-com:office:spreadsheet"
STYLES = (
    '<Style ss:ID="money"><NumberFormat ss:Format="&quot;CHF&quot; #,##0.00"/></Style>'
    '<Style ss:ID="old" ss:Parent="money"><Font ss:StrikeThrough="1"/></Style>'
    '<Style ss:ID="share"><NumberFormat ss:Format="Percent"/></Style>'
    '<Style ss:ID="day"><NumberFormat ss:Format="Short Date"/></Style>'
    '<Style ss:ID="time"><NumberFormat ss:Format="Short Time"/></Style>'
)


def workbook(*sheets, encoding="utf-8"):
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<?mso-application progid="Excel.Sheet"?>\n'
        f'<Workbook xmlns="{SPACE}" xmlns:ss="{SPACE}"><Styles>{STYLES}</Styles>'
        f"{''.join(sheets)}</Workbook>"
    ).encode(encoding)


def sheet(*lines, name="Costs", after=""):
    return f'<Worksheet ss:Name="{name}"><Table>{"".join(lines)}</Table>{after}</Worksheet>'


def row(*cells, settings=""):
    return f"<Row {settings}>{''.join(c if '<' in c else cell(c) for c in cells)}</Row>"


def cell(value, kind="String", settings="", more=""):
    return f'<Cell {settings}><Data ss:Type="{kind}">{value}</Data>{more}</Cell>'


@pytest.mark.parametrize(
    ("value", "kind", "style", "expected"),
    [
        ("1234.5", "Number", "money", "CHF 1,234.50"),
        ("30", "Number", "old", "~~CHF 30.00~~"),
        ("0.12", "Number", "share", "12.00%"),
        ("2024-03-01T00:00:00.000", "DateTime", "day", "2024-03-01"),
        ("1899-12-31T12:30:00.000", "DateTime", "time", "12:30"),
        ("1", "Boolean", "", "TRUE"),
        ("n/a", "Number", "", "n/a"),
        ('10<Sup>6</Sup> <S>x</S> <Font Face="Symbol">m</Font>g', "String", "", "10⁶ ~~x~~ µg"),
    ],
)
def test_a_cell_of_excels_xml_reads_as_it_is_shown(text_of, value, kind, style, expected):
    content = workbook(sheet(row("Rent", cell(value, kind, f'ss:StyleID="{style}"'))))
    assert text_of(content, "export.xls").endswith(f"Rent | {expected}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_what_excels_xml_hides_is_left_out_and_counted(text_of, omissions, encoding):
    shown = sheet(
        '<Column ss:Index="2" ss:Hidden="1"/>',
        row("Café", "Secret", "5"),
        row("Secret", settings='ss:Hidden="1"'),
    )
    options = "<WorksheetOptions><Visible>SheetVeryHidden</Visible></WorksheetOptions>"
    text = text_of(
        workbook(sheet(row("Secret"), name="Secret", after=options), shown, encoding=encoding)
    )
    assert "Café | 5" in text
    assert "Secret" not in text
    assert omissions == {"hidden_sheet": 1, "hidden_row": 1, "hidden_column": 1}


def test_a_row_that_only_a_filter_hides_is_read(text_of, omissions):
    after = (
        '<AutoFilter Range="R1C1:R3C2"><AutoFilterColumn Type="Custom">'
        '<AutoFilterCondition Operator="Equals" Value="Red"/></AutoFilterColumn></AutoFilter>'
    )
    hidden = (row(*cells, settings='ss:Hidden="1"') for cells in (["Blue", "Al"], ["Red", "Bo"]))
    text = text_of(workbook(sheet(row("Team", "Name"), *hidden, after=after)))
    assert "Blue | Al" in text
    assert "Bo" not in text
    assert omissions == {"hidden_row": 1}


def test_merged_cells_and_comments_keep_their_places(text_of):
    comment = '<Comment ss:Author="Ann"><Data>Quote expired</Data></Comment>'
    first = row(cell("Red", settings='ss:MergeDown="1"'), "Al")
    text = text_of(workbook(sheet(first, row(cell("Bo", "String", 'ss:Index="2"', comment)))))
    assert "Red | Bo[^comment B2]" in text
    assert "by Ann: Quote expired" in text


def test_a_total_is_known_by_its_relative_formula(tmp_path):
    formulas = ["", 'ss:Formula="=RC[1]*2"', 'ss:Formula="=SUM(R[-2]C:R[-1]C)"']
    path = tmp_path / "export.xls"
    path.write_bytes(workbook(sheet(*(row(cell(4, "Number", each)) for each in formulas))))
    parts = read_parts(Source(path, path.name, LIMITS, None, lambda _: None, read_parts))
    assert [p.cells[0].is_total for p in parts if isinstance(p, Row)] == [False, False, True]


def test_a_package_in_one_xml_file_reads_as_the_package_does(text_of, omissions):
    document = docx.Document()
    document.add_paragraph("Open").add_run("Secret").font.hidden = True
    document.save(file := io.BytesIO())
    parts = ""
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            if content.startswith(b"<?xml"):
                data = f"<p:xmlData>{content.decode().partition('?>')[2]}</p:xmlData>"
            else:
                data = f"<p:binaryData>{base64.b64encode(content).decode()}</p:binaryData>"
            parts += f'<p:part p:name="/{name}">{data}</p:part>'
    space = "http://schemas.microsoft.com/office/2006/xmlPackage"
    assert text_of(f'<p:package xmlns:p="{space}">{parts}</p:package>', "a.xml") == "Open"
    assert omissions == {"hidden_text": 1}


def test_words_old_xml_is_refused_by_name(text_of):
    space = "http://schemas.microsoft.com/office/word/2003/wordml"
    with pytest.raises(UnreadableError, match="Word 2003 XML"):
        text_of(f'<w:wordDocument xmlns:w="{space}"/>', "letter.doc")


def test_other_xml_that_names_such_a_namespace_stays_code(text_of):
    stylesheet = f'<stylesheet xmlns:ss="{SPACE}"><Workbook xmlns="{SPACE}"/></stylesheet>'
    assert stylesheet in text_of(stylesheet, "export.xml")
