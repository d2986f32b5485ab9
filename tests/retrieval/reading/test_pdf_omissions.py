"""What lies on, under and beside a PDF's pages: read, or left out and counted."""

import pytest

from retrieval.reading.omissions import Omitted
from tests.support.pdfs import lines, pdf, scan, stream, text

SHOWN = text("Shown", y=740)
SECRET = text("Secret")
PIXEL = "BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID c0> EI"
LAYERS = {
    "more": ["<< /Type /OCG /Name (Off) >>", "<< /Type /OCG /Name (On) >>"],
    "catalog": "/OCProperties << /OCGs [6 0 R 7 0 R] /D << /OFF [6 0 R] >> >>",
}


def annotated(page, *annotations, is_form=False, more=(), catalog=""):
    first = 6 + len(more)
    listed = " ".join(f"{first + at} 0 R" for at in range(len(annotations)))
    form = f"/AcroForm << /Fields [{listed}] /DA (/R 10 Tf) /DR << /Font << /R 3 0 R >> >> >>"
    return pdf(
        [page],
        more=[*more, *(f"<< /Type /Annot {entries} >>" for entries in annotations)],
        page_entries=f"/Annots [{listed}]",
        catalog=form if is_form else catalog,
    )


def form_object(commands, entries=""):
    kind = "/Subtype /Form /BBox [0 0 612 792] /Resources << /Font << /R 3 0 R >> >>"
    return stream(commands.encode(), f"{kind} {entries}")


@pytest.mark.parametrize(
    "hidden",
    [
        f"3 Tr {SECRET}",
        f"1 g {SECRET}",
        text("Secret", x=700),
        f"0 0 10 10 re W n {SECRET}",
        f"{SECRET} 60 690 100 25 re f",
        f"60 690 100 25 re f {SECRET}",
        f"{SECRET} 1 g 60 690 100 25 re f",
    ],
    ids=["unpainted", "white", "off the page", "clipped", "blacked out", "on black", "whited out"],
)
@pytest.mark.parametrize("rotation", [0, 90])
def test_text_that_does_not_show_is_left_out_and_counted(text_of, omissions, hidden, rotation):
    assert text_of(pdf([[SHOWN, hidden]], page_entries=f"/Rotate {rotation}")) == "Shown"
    assert +omissions == {Omitted.HIDDEN_TEXT: 1}


@pytest.mark.parametrize(
    "page",
    [
        f"60 730 100 25 re f 1 g {SHOWN}",
        f"1 g 1 Tr {SHOWN}",
        f"{SHOWN} /Marker gs 1 1 0 rg 60 730 100 25 re f",
    ],
    ids=["white on black", "outlined", "highlighted"],
)
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_text_that_only_seems_hidden_is_read(text_of, omissions, page, rotation):
    marker = "/ExtGState << /Marker << /ca 0.4 >> >>"
    assert text_of(pdf([[page]], resources=marker, page_entries=f"/Rotate {rotation}")) == "Shown"
    assert not +omissions


def test_a_layer_that_is_off_is_left_out_even_beneath_one_that_is_on(text_of, omissions):
    page = [f"/OC /Off BDC {SECRET} EMC", f"/OC /On BDC {text('Shown')} EMC"]
    assert (
        text_of(pdf([page], resources="/Properties << /Off 6 0 R /On 7 0 R >>", **LAYERS))
        == "Shown"
    )
    assert +omissions == {Omitted.HIDDEN_TEXT: 1}


def test_a_group_in_a_layer_that_is_off_is_left_out(text_of):
    more = [*LAYERS["more"], form_object(SECRET, "/OC 6 0 R"), form_object(SHOWN, "/OC 7 0 R")]
    groups = "/XObject << /A 8 0 R /B 9 0 R >>"
    content = pdf([["/A Do /B Do"]], more=more, catalog=LAYERS["catalog"], resources=groups)
    assert text_of(content) == "Shown"


def test_the_invisible_text_of_a_scan_is_read(text_of, omissions):
    assert text_of(pdf([[f"q 612 0 0 792 0 0 cm {PIXEL} Q 3 Tr", SHOWN]])) == "Shown"
    assert not +omissions


def test_a_picture_is_counted_once_and_an_icon_never(text_of, omissions):
    page = [SHOWN, f"q 300 0 0 200 72 300 cm {PIXEL} Q q 30 0 0 30 72 72 cm {PIXEL} Q"]
    text_of(pdf([page, page]))
    assert +omissions == {Omitted.PICTURE: 1}


def test_a_scan_is_counted_while_ocr_is_off(text_of, omissions):
    assert text_of(pdf([[SHOWN], scan("Unread"), []])) == "Shown"
    assert +omissions == {Omitted.PAGE: 1}


def test_a_page_that_fails_is_counted_and_the_others_are_read(text_of, omissions):
    content = pdf([[SHOWN], [SECRET]]).replace(b"[7 0 R 9 0 R]", b"[7 0 R 0 0 R]")
    assert text_of(content) == "Shown"
    assert +omissions == {Omitted.PAGE: 1}


def test_a_comment_is_marked_at_its_place(text_of):
    note = "/Subtype /Highlight /Rect [72 697 118 710] /T (Ann) /Contents (Too high)"
    read = text_of(annotated([text("Price 400 a month")], note))
    assert read == "Price 400[^comment 1] a month\n\n[^comment 1] Ann: Too high"


def test_a_reviewers_line_strikes_text_out(text_of):
    mark = "/Subtype /StrikeOut /Rect [0 0 600 790] /QuadPoints [85 710 103 710 85 697 103 697]"
    assert text_of(annotated([text("Do not enter")], mark)) == "Do ~~not~~ enter"


@pytest.mark.parametrize("appearance", ["", "/AP << /N 6 0 R >>"])
def test_free_text_is_read_once_at_its_place(text_of, appearance):
    drawn = form_object(text("Typed on top", 2, 4), "/BBox [0 0 128 16]")
    note = f"/Subtype /FreeText /Rect [72 680 200 696] /Contents (Typed on top) {appearance}"
    content = annotated([SHOWN, text("Last", y=600)], note, more=[drawn])
    assert text_of(content).split() == "Shown Typed on top Last".split()


@pytest.mark.parametrize("how", ["/F 2", "/F 32", "/OC 6 0 R"])
def test_a_hidden_annotation_is_left_out_and_counted(text_of, omissions, how):
    note = f"/Subtype /FreeText /Rect [0 0 612 792] /Contents (Secret) /AP << /N 8 0 R >> {how}"
    more = [*LAYERS["more"], form_object(SECRET)]
    assert text_of(annotated([SHOWN], note, more=more, catalog=LAYERS["catalog"])) == "Shown"
    assert +omissions == {Omitted.HIDDEN_TEXT: 1}


@pytest.mark.parametrize("flags", [0, 1 << 15], ids=["tick boxes", "radio buttons"])
def test_a_forms_boxes_stand_before_their_labels(text_of, flags):
    fields = [
        f"/Subtype /Widget /FT /Btn /Ff {flags} /T ({x}) /Rect [{x} 698 {x + 11} 709] /AS /{state}"
        for x, state in ((72, "Off"), (150, "Yes"))
    ]
    page = [text("Approved", 87), text("Rejected", 165)]
    assert text_of(annotated(page, *fields, is_form=True)) == "☐ Approved ☒ Rejected"


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("/FT /Tx /V (Ann Lee)", "Ann Lee"),
        (f"/FT /Tx /Ff {1 << 24} /MaxLen 6 /V (123456)", "123456"),
        ("/FT /Ch /Opt [[(r) (Red)] [(b) (Blue)]] /V (b)", "Blue"),
    ],
    ids=["text", "comb", "list"],
)
def test_a_field_gives_its_value_alone(text_of, entries, expected):
    field = f"/Subtype /Widget /T (field) /Rect [120 696 300 712] {entries}"
    assert text_of(annotated([text("Answer:")], field, is_form=True)) == f"Answer: {expected}"


def test_drawn_boxes_are_tick_boxes_and_a_charts_key_is_not(text_of):
    boxes = "72 699 9 9 re S 150 699 9 9 re S 150 699 m 159 708 l S 150 708 m 159 699 l S"
    key = ["1 0 0 rg 72 399 9 9 re f 0 g", text("Sales", 87, 400)]
    read = text_of(pdf([[boxes, text("Approved", 87), text("Rejected", 165), *key]]))
    assert read.split() == "☐ Approved ☒ Rejected Sales".split()


def test_embedded_files_are_read_or_counted(text_of, omissions):
    files = [stream(pdf([lines("Inner words")])), stream(bytes(range(256)))]
    names = " ".join(
        f"({name}) << /Type /Filespec /F ({name}) /EF << /F {number} 0 R >> >>"
        for number, name in enumerate(["a.pdf", "b.bin"], 6)
    )
    catalog = f"/Names << /EmbeddedFiles << /Names [{names}] >> >>"
    read = text_of(pdf([[SHOWN]], more=files, catalog=catalog))
    assert "Attachment: a.pdf\n\nInner words" in read
    assert +omissions == {Omitted.ATTACHMENT: 1}


def test_a_file_that_is_pinned_to_a_page_is_read(text_of):
    pin = "/Subtype /FileAttachment /Rect [0 0 9 9] /FS << /F (a.txt) /EF << /F 6 0 R >> >>"
    assert "Inner words" in text_of(annotated([SHOWN], pin, more=[stream(b"Inner words")]))


def test_a_form_that_exists_only_as_xfa_is_counted(text_of, omissions):
    catalog = "/NeedsRendering true /AcroForm << /Fields [] /XFA 6 0 R >>"
    text_of(pdf([[SHOWN]], more=[stream(b"<xdp/>")], catalog=catalog))
    assert +omissions == {Omitted.OBJECT: 1}


def test_a_stamp_does_not_mix_with_the_words_beneath_it(text_of):
    page = [text("Inv"), text("oice", 86.67), text("twelve", 111)]
    stamp = "/Subtype /Stamp /Rect [0 0 612 792] /AP << /N 6 0 R >>"
    read = text_of(annotated(page, stamp, more=[form_object(text("PAID", 80, size=12))]))
    assert read.split() == ["Invoice", "twelve", "PAID"]


def test_a_comment_waits_for_the_end_of_a_table_that_goes_on(text_of):
    def page(*rows):
        return [
            text(cell, 72 + 100 * column, 700 - 14 * row)
            for row, cells in enumerate(rows)
            for column, cell in enumerate(cells.split())
        ]

    pages = [
        page("Item Size Cost", "Bolt 1 10", "Nut 2 20"),
        page("Pin 3 30", "Rod 4 40", "Cap 5 50"),
    ]
    note = "<< /Type /Annot /Subtype /Text /Rect [500 100 510 110] /Contents (Check) >>"
    read = text_of(pdf(pages, more=[note], page_entries="/Annots [6 0 R]"))
    assert read.index("Cap | 5 | 50") < read.index("[^comment 1] Check")
