import io

import pytest

from multimodal import ocr
from retrieval.reading import Kind, UnreadableError
from tests.support.pdfs import lines, pdf, rule, scan, text

LEFT = [f"The left column has its line number {n}." for n in range(6)]
RIGHT = [f"The right column has its line number {n}." for n in range(6)]


@pytest.mark.parametrize("across", [False, True])
def test_columns_are_read_one_after_the_other_in_whatever_order_they_were_drawn(text_of, across):
    left, right = lines(*LEFT), lines(*RIGHT, x=320)
    drawn = (
        [each for pair in zip(left, right, strict=True) for each in pair]
        if across
        else right + left
    )
    title = "A title that runs across both of the columns"
    read = text_of(pdf([[*drawn, text(title, y=740, size=20)]]))
    assert read.split() == " ".join([title, *LEFT, *RIGHT]).split()


def test_what_follows_the_columns_is_not_part_of_the_first(text_of):
    page = [*lines(*LEFT), *lines(*RIGHT, x=320), text("The end", y=580)]
    assert text_of(pdf([page])).split() == " ".join([*LEFT, *RIGHT, "The end"]).split()


def test_the_wide_spaces_of_justified_lines_make_no_table(text_of):
    rows = ["so very few words", "fill each of these", "lines from end to", "end of the page"]
    assert text_of(pdf([["12 Tw", *lines(*rows)]])).split() == " ".join(rows).split()


def test_headings_carry_over_pages_and_running_heads_do_not(blocks_of):
    def page(number, *more):
        body = lines("A sentence of the body is hyphen-", f"ated on sheet {number}.", y=650)
        return [text("Annual report", y=770), *more, *body, text(f"Page {number} of 2", y=30)]

    first = page(1, text("Costs", y=710, size=18), text("Travel", y=680, bold=True))
    assert [(b.page, b.heading, b.text) for b in blocks_of(pdf([first, page(2)]))][3:] == [
        (1, "Costs > Travel", "A sentence of the body is hyphenated on sheet 1."),
        (2, "Costs > Travel", "A sentence of the body is hyphenated on sheet 2."),
    ]


def grid(rows):
    return [
        text(cell, 72 + 150 * column, 700 - 18 * index)
        for index, row in enumerate(rows)
        for column, cell in enumerate(row)
        if cell
    ]


def test_a_table_without_borders_keeps_its_empty_cells_and_goes_on_over_a_page(blocks_of):
    header = ["Item", "Shelf", "Stock"]
    first = grid([header, ["Red nails", "", "12"], ["Glue", "B", "3"]])
    rows = blocks_of(pdf([first, grid([header, ["Tape", "C", "9"]])]))
    assert [(b.text, b.page) for b in rows] == [
        ("Red nails |  | 12", 1),
        ("Glue | B | 3", 1),
        ("Tape | C | 9", 2),
    ]


def test_a_ruled_table_of_long_wrapped_cells_is_not_taken_for_columns(blocks_of):
    page = [text("What was asked of us"), text("What we said in answer", x=320), rule(692)]
    for y, n in ((678, 0), (640, 2), (602, 4)):
        page += [*lines(LEFT[n], y=y), *lines(*RIGHT[n : n + 2], x=320, y=y), rule(y - 24)]
    rows = [b.text for b in blocks_of(pdf([page])) if b.kind == Kind.ROW]
    assert rows == [f"{LEFT[n]} | {RIGHT[n]} {RIGHT[n + 1]}" for n in (0, 2, 4)]


def test_a_page_that_lies_on_its_side_is_read_in_order(text_of):
    assert (
        text_of(pdf([["0 1 -1 0 792 0 cm", *lines(*LEFT[:3])]])).split()
        == " ".join(LEFT[:3]).split()
    )


def test_only_the_scanned_page_goes_through_ocr(blocks_of):
    seen = []

    def recognise(image):
        seen.append(image)
        return ocr.recognise(image)

    content = pdf([lines("Typed words."), [], scan("The gate code is 4711.")])
    read = [(b.page, b.text) for b in blocks_of(content, ocr=recognise)]
    assert read == [(1, "Typed words."), (3, "The gate code is 4711.")]
    assert len(seen) == 1


@pytest.mark.parametrize("degrees", [4, 90, 180, 270])
def test_a_crooked_or_turned_picture_is_read_in_order(text_of, degrees):
    image = scan("First comes the invoice.", "Then comes the payment.", size=(480, 200))
    image.rotate(degrees, expand=True, fillcolor="white").save(file := io.BytesIO(), "PNG")
    read = text_of(file.getvalue(), ocr=ocr.recognise)
    assert read.split() == "First comes the invoice. Then comes the payment.".split()


def test_a_locked_or_damaged_pdf_says_so(text_of):
    with pytest.raises(UnreadableError, match="locked with a password"):
        text_of(pdf([lines("Secret")], locked=True))
    with pytest.raises(UnreadableError, match="PDF is damaged"):
        text_of(pdf([lines("Words")])[:150])
