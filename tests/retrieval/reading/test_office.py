import io
import zipfile
from datetime import date

import docx
import openpyxl
import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from retrieval.reading import Kind, UnreadableError


def test_word_keeps_headings_numbers_and_table_cells(blocks_of):
    document = docx.Document()
    document.add_heading("Terms", 1)
    document.add_paragraph("Pay.", "List Number")
    document.add_paragraph("Leave.", "List Number")
    document.add_heading("Staff", 2)
    table = document.add_table(3, 2)
    for cell, text in zip(
        table._cells, ["Team", "Name", "Red", "Al\nSmith", "", "Bo"], strict=True
    ):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    blocks = [b for b in blocks_of(document, "wrong.pdf") if b.kind != Kind.HEADING]
    assert [(b.text, b.heading, b.header) for b in blocks] == [
        ("1. Pay.", "Terms", ""),
        ("2. Leave.", "Terms", ""),
        ("Red | Al Smith", "Terms > Staff", "Team | Name"),
        ("Red | Bo", "Terms > Staff", "Team | Name"),
        ("Confidential", "Headers and footers", ""),
    ]


def test_slides_are_pages_with_charts_and_notes(blocks_of):
    deck = pptx.Presentation()
    for title in ("Plan", "Sales"):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, f"About {title}"
    chart = CategoryChartData()
    chart.categories = ["May", "June"]
    chart.add_series("Units", [3, 4])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 99, 99, chart)
    slide.notes_slide.notes_text_frame.text = "Smile."
    read = {b.text: (b.page, b.heading) for b in blocks_of(deck)}
    assert read["About Plan"] == (1, "Plan")
    assert read["June | 4"] == read["Notes: Smile."] == (2, "Sales")


def test_a_sheet_reads_as_it_shows_wherever_its_table_starts(text_of):
    book = openpyxl.Workbook()
    book.create_sheet("Empty")
    sheet = book.active
    sheet.title, sheet["A1"] = "Loans", "All our loans"
    rows = {4: ["Day", "Rate", "Zip", "Sum"], 6: [date(2024, 3, 1), 0.07, 501, 0.1 + 0.2]}
    for number, values in rows.items():
        for column, value in enumerate(values, 3):
            sheet.cell(number, column, value)
    sheet["D6"].number_format, sheet["E6"].number_format = "0%", "00000"
    assert text_of(book) == (
        "Loans\n\nAll our loans\n\nDay | Rate | Zip | Sum\n2024-03-01 | 7% | 00501 | 0.3"
    )


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


BOOK = {
    "META-INF/container.xml": '<c><rootfile full-path="b/book.opf"/></c>',
    "b/book.opf": '<p><title>Tales</title><item id="a" href="a.html"/>'
    '<item id="z" href="z%201.html"/>'
    '<itemref idref="z"/><itemref idref="a"/></p>',
    "b/a.html": "<html><head><title/></head><body><h1>Two</h1><p>Later.</p></body></html>",
    "b/z 1.html": "<h1>One</h1><p>First.</p>",
}


def test_a_book_is_read_in_the_order_of_its_spine(text_of):
    assert text_of(zipped(BOOK)) == "Tales\n\nOne\n\nFirst.\n\nTwo\n\nLater."


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (zipped(BOOK)[:-40], "damaged", "cut short"),
        (zipped({"a.txt": "x"}), "unsupported", "archive"),
        (
            zipped(BOOK | {"META-INF/encryption.xml": '<e><CipherReference URI="b/a.html"/></e>'}),
            "locked",
            "copy-protected",
        ),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged", "Office file"),
        (bytes(range(256)) * 9, "unsupported", "Hearth reads PDF"),
        (b"\x89PNG\r\n\x1a\nbroken", "damaged", "picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(text_of, content, code, cause):
    with pytest.raises(UnreadableError, match=cause) as refusal:
        text_of(content, ocr=lambda _: [])
    assert refusal.value.code == code
