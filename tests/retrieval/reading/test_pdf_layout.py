"""Columns, and tables whose cells span."""

import pytest

from retrieval.reading import LIMITS
from retrieval.reading.formats import read_parts
from retrieval.reading.parts import Row, Source
from retrieval.tables.cells import Cell, Merged
from tests.support.pdfs import lines, pdf, rule, text


@pytest.fixture
def rows_of(tmp_path):
    def rows_of(page):
        (path := tmp_path / "file").write_bytes(pdf([page]))
        parts = read_parts(Source(path, "file", LIMITS, None, lambda _: None, read_parts))
        return [list(part.cells) for part in parts if isinstance(part, Row)]

    return rows_of


def above(words):
    return Cell(words, merged=Merged.ABOVE)


def left(words):
    return Cell(words, merged=Merged.LEFT)


def row(y, *cells, pitch=100):
    return [text(cell, 72 + pitch * at, y) for at, cell in enumerate(cells) if cell]


def upright(x, top, bottom):
    return f"{x} {top} m {x} {bottom} l S"


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("count", "length"), [(2, 5), (3, 5), (3, 3)])
def test_columns_with_narrow_gutters_are_read_in_order_under_their_title(
    text_of, across, count, length
):
    columns = [[f"this is line {n} of column {c}" for n in range(length)] for c in range(count)]
    drawn = [lines(*column, x=72 + 125 * at) for at, column in enumerate(columns)]
    ordered = zip(*drawn, strict=True) if across else drawn
    title = "A title that runs across all the columns"
    page = [text(title, y=730, size=18), *(each for group in ordered for each in group)]
    assert text_of(pdf([page])).split() == " ".join([title, *map(" ".join, columns)]).split()


def test_two_short_columns_among_short_lines_are_not_interleaved(text_of):
    first = ["The morning course is meant for", "those who are new."]
    second = ["The evening course is meant for", "those who are not."]
    page = [text("Courses", y=730), *lines(*first), *lines(*second, x=260)]
    page += lines("Ask", "at the desk", "today", y=650)
    assert " ".join(first + second) in " ".join(text_of(pdf([page])).split())


def test_missing_lines_of_a_ruled_table_merge_its_cells(rows_of):
    level = [rule(y, 66, 366) for y in (715, 695, 645)] + [rule(675, 166, 366)]
    uprights = [upright(x, 715, 645) for x in (66, 166, 366)] + [upright(266, 715, 675)]
    words = [*row(701, "Team", "Plan", "Sold"), *lines("North and", "the isles", y=675)]
    words += [*row(681, "", "10", "20"), text("700", 256, 656)]
    assert rows_of(level + uprights + words) == [
        ["Team", "Plan", "Sold"],
        ["North and the isles", "10", "20"],
        [above("North and the isles"), "700", left("700")],
    ]


def test_figures_between_two_rules_are_rows_and_wrapped_words_are_not(rows_of):
    level = [rule(y, 66, 266) for y in (715, 695, 660, 625)]
    uprights = [upright(x, 715, 625) for x in (66, 166, 266)]
    words = [*row(701, "Item", "Price"), *row(681, "Glue", "3"), *row(667, "Tape", "4")]
    words += [*row(646, "Nails of", "On"), *row(632, "all sizes", "request")]
    assert rows_of(level + uprights + words)[1:] == [
        ["Glue", "3"],
        ["Tape", "4"],
        ["Nails of all sizes", "On request"],
    ]


@pytest.mark.parametrize("drop", [0, 9], ids=["at the top", "halfway"])
def test_a_label_holds_for_its_rows_in_a_table_without_borders(rows_of, drop):
    page = row(700, "Size", "Plan", "Price")
    for y, size, prices in ((682, "Small", ("120", "340")), (646, "Large", ("150", "410"))):
        page += [text(size, y=y - drop), *row(y, "", "Basic", prices[0])]
        page += row(y - 18, "", "Plus", prices[1])
    assert rows_of(page)[1:] == [
        ["Small", "Basic", "120"],
        [above("Small"), "Plus", "340"],
        ["Large", "Basic", "150"],
        [above("Large"), "Plus", "410"],
    ]


def test_a_heading_holds_for_the_columns_that_it_is_centred_above(rows_of):
    page = [
        text("2023", 162),
        text("2024", 282),
        *row(682, "Team", "H1", "H2", "H1", "H2", pitch=60),
    ]
    page += [*row(664, "Red", *["1000"] * 4, pitch=60), *row(646, "Blue", *["2000"] * 4, pitch=60)]
    assert rows_of(page)[0] == ["", "2023", left("2023"), "2024", left("2024")]


def test_figures_that_stand_close_together_are_still_cells(rows_of):
    cells = [["1100", "2200", "3300"], ["4400", "5500", "6600"], ["7700", "8800", "9900"]]
    page = [each for at, own in enumerate(cells) for each in row(700 - 14 * at, *own, pitch=30)]
    assert rows_of(page) == cells


def test_a_cell_that_is_cut_off_does_not_run_into_the_next(rows_of):
    frame = [rule(y, 66, 230) for y in (715, 695, 675)]
    frame += [upright(x, 715, 675) for x in (66, 130, 230)]
    words = [*row(701, "Order", "Sum", pitch=60), *row(681, "1234567890", "55", pitch=60)]
    assert rows_of(frame + words)[1] == ["1234567890", "55"]


@pytest.mark.parametrize("is_drawn_first", [False, True])
def test_what_follows_two_columns_is_not_put_between_them(text_of, is_drawn_first):
    columns = [
        *lines(*(f"The left column has its line {n}." for n in "abc")),
        *lines(*(f"The right column has its line {n}." for n in "abc"), x=320),
    ]
    below = lines(*(f"A narrow list has its line {n}." for n in "abcd"), y=620)
    read = text_of(pdf([below + columns if is_drawn_first else columns + below]))
    assert read.rindex("left") < read.index("right") < read.rindex("right") < read.index("narrow")
