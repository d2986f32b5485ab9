"""files/talk.ppt is our own text, saved by LibreOffice, without its preview."""

import io
import struct
import zipfile
from pathlib import Path

import pytest

from retrieval.reading import UnreadableError
from retrieval.reading.formats.ole.storage import as_file
from retrieval.reading.omissions import Omitted

TALK = (Path(__file__).parent / "files/talk.ppt").read_bytes()


def record(kind, *content, instance=0):
    return struct.pack("<HHI", instance << 4, kind, sum(map(len, content))) + b"".join(content)


def shape(text, name=0, number=0, value=b""):
    properties = record(0xF00B, struct.pack("<HI", name, number or len(value)), value, instance=1)
    box = record(0xF00D, record(3999, b"\4\0\0\0"), record(4008, text.encode()))
    return record(0xF004, properties, box)


def ppt(*saves, token=0):
    """One slide, with its shapes as each fast save left them."""
    entry = record(1011, struct.pack("<I8xI4x", 2, 256))
    stream, edit = record(1000, record(4080, entry)), 0
    for shapes in saves:
        slide = len(stream)
        stream += record(1006, record(1036, record(0xF002, record(0xF003, record(0xF004), shapes))))
        directory = len(stream)
        stream += record(6002, struct.pack("<3I", 2 << 20 | 1, 0, slide))
        before, edit = edit, len(stream)
        stream += record(4085, struct.pack("<8x3I8x", before, directory, 1))
    user = struct.pack("<12xII", token, edit)
    return as_file({"PowerPoint Document": stream, "Current User": user})


def newer_copy(*runs):
    listed = "".join(f'<r><rPr strike="{strike}"/><t>{"_" * size}</t></r>' for size, strike in runs)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as package:
        package.writestr("drs/shapexml.xml", f"<sp><txBody><p>{listed}</p></txBody></sp>")
    return {"name": 0x83A9, "value": content.getvalue()}


@pytest.mark.parametrize(
    "line",
    [
        "Give 50 µg at 10⁶ cells in H₂O on 4 m².",
        "4. Wash",
        "a) Hands",
        "5. Dry",
        "Ward seven",
        "Notes: Speak slowly",
        "[^comment 1] Ana: Quote expired",
        "Red | 1 | 2",
        "Gauze | 81",
    ],
)
def test_a_talk_keeps_what_it_shows(text_of, line):
    assert line in text_of(TALK).splitlines()


def test_a_hidden_slide_is_left_out_and_the_others_keep_their_numbers(blocks_of, omissions):
    blocks = blocks_of(TALK)
    assert {block.page for block in blocks} == {1, 3}
    assert (blocks[0].text, [b for b in blocks if "Layoffs" in b.text]) == ("Doses", [])
    assert +omissions == {Omitted.HIDDEN_SLIDE: 1, Omitted.PICTURE: 1}


def test_only_the_last_save_of_a_slide_is_read(text_of):
    assert text_of(ppt(shape("Price 30"), shape("Price 60"))) == "Slide 1\n\nPrice 60"


def test_a_hidden_shape_is_left_out_and_counted(text_of, omissions):
    assert text_of(ppt(shape("Open") + shape("Shut", 0x3BF, 0x20002))) == "Slide 1\n\nOpen"
    assert +omissions == {Omitted.HIDDEN_TEXT: 1}


def test_struck_text_is_found_in_the_newer_copy_of_its_shape(text_of):
    copy = newer_copy((2, "sngStrike"), (7, "noStrike"))
    assert text_of(ppt(shape("3060 days", **copy))).endswith("~~30~~60 days")


def test_a_strike_that_cannot_be_placed_is_counted(text_of, omissions):
    assert text_of(ppt(shape("3060", **newer_copy((2, "sngStrike"))))).endswith("\n3060")
    assert +omissions == {Omitted.UNKNOWN: 1}


def test_a_locked_talk_is_refused_as_locked(text_of):
    with pytest.raises(UnreadableError, match="password"):
        text_of(ppt(shape("x"), token=0xF3D1C4DF))


def test_a_chart_gives_its_sheet_without_the_rows_that_it_leaves_out(text_of, omissions):
    def part(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def label(row, column, text):
        return part(4, struct.pack("<HH3xBx", row, column, len(text)) + text.encode())

    def percent(row, value):
        return part(3, struct.pack("<HHxHd", row, 1, 9, value))

    start, end = part(0x809, b"\x80\x06"), part(0xA)
    cells = label(0, 1, "May") + label(1, 0, "East") + percent(1, 0.12) + percent(2, 0.99)
    sheet = start + part(0x1053, struct.pack("<HH", 0, 2)) + cells + end
    stream = start + part(0x85, struct.pack("<I", 18)) + end + sheet
    assert text_of(as_file({"Workbook": stream})).endswith("May\nEast | 12%")
    assert +omissions == {Omitted.HIDDEN_ROW: 1}
