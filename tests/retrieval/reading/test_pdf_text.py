"""What a PDF's characters mean, by their font, their place and what is drawn over them."""

import pytest
from PIL import ImageFont

from retrieval.reading.omissions import Omitted
from tests.support.pdfs import lines, pdf, rule, stream, text


def line(*commands):
    return f"BT /R 12 Tf 72 700 Td {' '.join(commands)} ET"


def shifted(words, rise, size=8):
    return f"/R {size} Tf {rise} Ts ({words}) Tj /R 12 Tf 0 Ts"


def font(name):
    return f"/F << /Type /Font /Subtype /Type1 /BaseFont /{name} >>"


def spelled(*rows, name="Courier"):
    """Each row is a list of glyphs from left to right, and each glyph says what it stands for."""
    codes = {" ": 32} | {
        glyph: code for code, glyph in enumerate(sorted(set().union(*rows) - {" "}), 48)
    }
    pairs = " ".join(f"<{code:02x}> <{g.encode('utf-16-be').hex()}>" for g, code in codes.items())
    mapping = (
        "begincmap 1 begincodespacerange <00> <ff> endcodespacerange "
        f"{len(codes)} beginbfchar {pairs} endbfchar endcmap"
    )
    page = [
        f"BT /F 12 Tf 72 {700 - 40 * at} Td <{bytes(map(codes.get, row)).hex()}> Tj ET"
        for at, row in enumerate(rows)
    ]
    fonts = font(f"{name} /ToUnicode 6 0 R")
    return pdf([page], more=[stream(mapping.encode())], fonts=fonts)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["(Up to 10) Tj", shifted("6", 4), "( cells) Tj"], "Up to 10⁶ cells"),
        (["(Up to 10) Tj", shifted("-3", 4, size=12), "( m) Tj"], "Up to 10⁻³ m"),
        (["(H) Tj", shifted("2", -1.5), "(O) Tj"], "H₂O"),
        (["(It is $250) Tj", shifted("1", 4), "(.) Tj"], "It is $250¹."),
        ([shifted("14", 4), "(C dating) Tj"], "¹⁴C dating"),
        (["(y = ) Tj", shifted("[", 2, size=16), "(20) Tj"], "y = [20"),
        (["(S) Tj", shifted("MALL", 0), "( capitals) Tj"], "SMALL capitals"),
    ],
)
def test_raised_and_lowered_figures_do_not_join_their_neighbours(text_of, commands, expected):
    assert text_of(pdf([[line(*commands)]])) == expected


def test_a_power_of_a_power_is_no_single_number_and_is_reported(text_of, omissions):
    page = [line("(2) Tj", shifted("3", 4), shifted("4", 7, size=6))]
    assert "³⁴" not in text_of(pdf([page]))
    assert omissions[Omitted.EQUATION] == 1


def test_a_stacked_fraction_is_written_as_one(text_of):
    stack = [text("1", 107, 706, 8), text("4", 107, 695, 8), rule(703, 106, 112.5)]
    page = [text("Take 3"), *stack, text("tablets", 116)]
    assert text_of(pdf([page])) == r"Take 3\(\frac{1}{4}\) tablets"


def test_the_line_above_a_sum_makes_no_fraction(text_of):
    page = [*lines("100", "200", "300"), rule(683, 72, 91)]
    assert text_of(pdf([page])).split() == ["100", "200", "300"]


@pytest.mark.parametrize(
    ("drawn", "expected"),
    [
        (rule(703.5, 105, 119.5), "Days ~~30~~60"),
        ("105 703 14.5 0.7 re f", "Days ~~30~~60"),
        (rule(698.5, 105, 119.5), "Days 3060"),
        (rule(703.5, 20, 500), "Days 3060"),
        (f"12 w 0.8 G {rule(703.5, 104, 135)}", "Days 3060"),
    ],
    ids=["stroke", "thin box", "underline", "line of a chart", "band"],
)
def test_only_a_line_through_text_strikes_it_out(text_of, drawn, expected):
    assert text_of(pdf([[drawn, text("Days"), text("3060", 105, size=13)]])) == expected


@pytest.mark.parametrize("by_letter", [False, True])
def test_words_that_are_printed_twice_for_boldness_are_read_once(text_of, by_letter):
    words = "Total 1100 all"
    if by_letter:
        page = [
            text(letter, 72 + 6.6 * at + shift, font="F")
            for at, letter in enumerate(words)
            for shift in (0, 0.4)
        ]
    else:
        page = [text(words, font="F"), text("Total", 72.4, 700.3, font="F")]
        page.append(text("1100 all", 112, 700.3, font="F"))
    assert text_of(pdf([page], fonts=font("Courier"))) == words


@pytest.mark.parametrize(
    ("name", "code", "sign"), [("Symbol", "m", "[µμ]"), ("ZapfDingbats", "4", "✔")]
)
def test_a_symbol_font_gives_its_signs(text_of, name, code, sign):
    assert text_of(pdf([[text(code, font="F")]], fonts=font(name))) in sign


@pytest.mark.parametrize(
    ("name", "code", "expected", "unknown"),
    [
        ("ABCDEF+SymbolMT", "\uf0b1", "±", 0),
        ("Wingdings-Regular", "\uf0a8", "☐", 0),
        ("Courier", "\ue123", "\ufffd", 1),
    ],
)
def test_a_private_code_is_read_by_its_font_or_counted(
    text_of, omissions, name, code, expected, unknown
):
    assert text_of(spelled([code], name=name)) == expected
    assert omissions[Omitted.CHARACTER] == unknown


@pytest.mark.parametrize(("code", "expected"), [("0084", "\ufffd"), ("f0a8", "☐")])
def test_the_number_of_a_glyph_is_not_taken_for_a_dingbats_code(text_of, omissions, code, expected):
    """Layout programs give a bullet the number of its glyph, in a font without characters."""
    program = ImageFont.load_default(10).font_bytes.replace(b"cmap", b"cmaq", 1)
    fonts = (
        "/F << /Subtype /Type0 /BaseFont /Wingdings /Encoding /Identity-H /ToUnicode 6 0 R "
        "/DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /Wingdings /CIDToGIDMap /Identity "
        "/FontDescriptor << /Flags 4 /FontFile2 7 0 R >> >>] >>"
    )
    mapping = f"begincmap 1 beginbfchar <0024> <{code}> endbfchar endcmap"
    more = [stream(mapping.encode()), stream(program)]
    page = ["BT /F 12 Tf 72 700 Td <0024> Tj ET", text("Yes", x=90)]
    assert text_of(pdf([page], more=more, fonts=fonts)) == f"{expected} Yes"
    assert omissions[Omitted.CHARACTER] == (expected == "\ufffd")


def test_characters_without_a_mapping_are_counted_and_not_taken_for_letters(text_of, omissions):
    fonts = font("Courier /Encoding << /Differences [65 /g17 /g18] >>")
    assert text_of(pdf([[text("5 AB", font="F")]], fonts=fonts)) == "5 \ufffd\ufffd"
    assert omissions[Omitted.CHARACTER] == 2


@pytest.mark.parametrize(
    ("from_the_right", "expected"),
    [
        (["מחיר", "1,250.50", "עבור", "Office 365", "בלבד"], None),
        (["הנחה", "15%", "עד", "12/03/2024"], None),
        (["سعر", "٢٥٠", "في", "Google Drive", "فقط"], None),
        (["ok", "שלום", "עולם", "The words"], "The words שלום עולם ok"),
    ],
)
def test_a_line_of_both_directions_is_read_in_order(text_of, from_the_right, expected):
    drawn = [w[::-1] if w.isalpha() and not w.isascii() else w for w in reversed(from_the_right)]
    assert text_of(spelled(" ".join(drawn))) == (expected or " ".join(from_the_right))


@pytest.mark.parametrize("brackets", ["()", ")("])
def test_brackets_and_ligatures_of_arabic_face_the_right_way(text_of, brackets):
    glyphs = [brackets[0], "م", "لا", "س", brackets[1], " ", "ل", "ق"]
    assert text_of(spelled(glyphs)) == "قل (سلام)"


def test_an_accent_that_is_printed_apart_joins_its_letter(text_of):
    page = [line("[(caf\xb4) 440 (e noir)] TJ")]
    assert text_of(pdf([page])) == "café noir"


def test_a_hyphen_at_the_end_of_a_line_stays_where_it_belongs_to_the_text(text_of):
    rows = [
        "A long-term plan is a long-",
        "term matter for the years 10-",
        "20 of a big com-",
        "pany.",
    ]
    expected = "A long-term plan is a long-term matter for the years 10-20 of a big company."
    assert text_of(pdf([lines(*rows)])).split() == expected.split()


def test_slanted_text_is_kept_apart_from_the_lines_that_it_crosses(text_of):
    slanted = "BT /R 40 Tf 0.7 0.7 -0.7 0.7 80 660 Tm (DRAFT) Tj ET"
    first, second = lines("The first line of the page", "and the second line of it.")
    assert text_of(pdf([[first, slanted, second]])).endswith("second line of it.\n\nDRAFT")


def test_printed_page_numbers_are_kept_where_they_differ_from_the_files(text_of):
    pages = [[*lines("Some words.", "And some more."), text(f"{n}", y=30)] for n in (41, 42)]
    assert {"41", "42"} <= set(text_of(pdf(pages)).split())


def test_a_smaller_word_that_sits_a_little_low_is_no_subscript(text_of):
    page = [line("(As scanned ) Tj", shifted("words", -1, size=10), "( often do) Tj")]
    assert text_of(pdf([page])) == "As scanned words often do"


@pytest.mark.parametrize(
    ("drawn", "expected"), [("20-10", "10-20"), ("10-20", "10-20"), ("%17", "17%")]
)
def test_a_range_or_a_percentage_after_an_arabic_word_is_read_in_order(text_of, drawn, expected):
    first, last = "ثمن", "فقط"
    assert text_of(spelled(f"{last[::-1]} {drawn} {first[::-1]}")) == f"{first} {expected} {last}"


def test_the_signs_of_a_journals_font_are_read_as_they_are_drawn(text_of):
    assert text_of(spelled("ð5¼2þ3Þ", name="ABCDEF+AdvMathSymb")) == "(5=2+3)"


@pytest.mark.parametrize(
    ("before", "over", "expected"),
    [
        ("0.1", "6", r"0.1\(\overline{6}\)"),
        ("is ", "x", r"is \(\overline{x}\)"),
        ("is ", "6", "is 6"),
    ],
)
def test_an_overline_is_kept_and_a_sums_line_is_not_one(text_of, before, over, expected):
    x = 72 + 6 * len(before)
    page = [text(before, size=10, font="F"), text(over, x, size=10, font="F"), rule(709, x, x + 6)]
    assert text_of(pdf([page], fonts=font("Courier"))) == expected


def test_a_matrix_is_counted_and_a_bracket_at_the_end_of_a_line_is_not(text_of, omissions):
    rows = [text("1 2", 98, 707), text("3 4", 98, 693)]
    text_of(pdf([[text("A = ("), *rows, text(")", 116)]]))
    assert +omissions == {Omitted.EQUATION: 1}
    text_of(pdf([lines("A call (", "with more words)")]))
    assert not +omissions
