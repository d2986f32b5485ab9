"""files/letter.doc is our own text, saved by LibreOffice. What only Word writes is built here."""

import io
import struct
from itertools import accumulate
from pathlib import Path

import olefile
import pytest
from PIL import Image

from retrieval.reading import UnreadableError
from retrieval.reading.formats.ole.storage import Storage, as_file
from retrieval.reading.omissions import Omitted

LETTER = (Path(__file__).parent / "files/letter.doc").read_bytes()
HIDE, TOGGLE_HIDING = b"\x3c\x08\x01", b"\x3c\x08\x81"


def doc(*pieces, flags=0, version=193, data=b"", left_behind=""):
    """As a fast save has it: each piece is text, or text and the instructions that format it."""
    pieces = [(each, b"") if isinstance(each, str) else each for each in pieces]
    main, changes, entries = bytearray(1024) + left_behind.encode(), b"", b""
    for number, (text, listed) in enumerate(pieces):
        is_narrow = text.encode("cp1252", "ignore").decode("cp1252") == text
        offset = 1 << 30 | 2 * len(main) if is_narrow else len(main)
        main += text.encode("cp1252" if is_narrow else "utf-16-le")
        changes += struct.pack("<BH", 1, len(listed)) + listed
        entries += struct.pack("<HIH", 0, offset, 2 * number + 1)
    ends = [0, *accumulate(len(text) for text, _ in pieces)]
    entries = struct.pack(f"<{len(ends)}I", *ends) + entries
    table = changes + struct.pack("<BI", 2, len(entries)) + entries
    fonts = bytes(4) + bytes([53]) + bytes(39) + "Symbol\0".encode("utf-16-le")
    struct.pack_into("<HH6xH", main, 0, 0xA5EC, version, flags)
    struct.pack_into("<I", main, 76, ends[-1])
    struct.pack_into("<II", main, 154 + 8 * 33, 0, len(table))
    struct.pack_into("<II", main, 154 + 8 * 15, len(table), len(fonts))
    return as_file({"WordDocument": bytes(main), "0Table": table + fonts, "Data": data})


@pytest.mark.parametrize(
    "line",
    [
        "Give 50 µg at 10⁶ cells in H₂O on 4 m².",
        "Pay in ~~30~~60 days, ~~ten~~two times. Größe 日本 😀",
        "It costs $250[^1] a day[^i][^comment 1].",
        "[^1] Before tax.",
        "[^i] Or night.",
        "[^comment 1] Ana: Quote expired",
        "☐Approved ☒Rejected",
        "See the rota.",
        "Framed words",
        "Boxed words",
        "4. Wash",
        "4.a) Hands",
        "5. Dry",
        "Red | 1 | 2",
        "Gauze | 81",
        "Ward seven",
        "Not for patients",
    ],
)
def test_a_letter_keeps_what_it_shows(text_of, line):
    assert line in text_of(LETTER).splitlines()


def test_a_heading_names_what_follows_and_a_merged_figure_stands_once(blocks_of):
    (block,) = (each for each in blocks_of(LETTER) if "700" in each.text)
    assert (block.heading, block.text.count("700")) == ("Doses", 1)


def test_hidden_text_is_left_out_and_counted_with_what_cannot_be_read(text_of, omissions):
    text = text_of(LETTER)
    assert "Open to all." in text
    assert "Layoffs" not in text
    assert +omissions == {Omitted.HIDDEN_TEXT: 3, Omitted.EQUATION: 1, Omitted.PICTURE: 1}


def test_a_fast_save_is_read_without_the_text_that_it_left_behind(text_of, omissions):
    pieces = "“Five” ", ("secret ", TOGGLE_HIDING), "пять\r"
    assert text_of(doc(*pieces, left_behind="Fired")) == "“Five” пять"
    assert +omissions == {Omitted.HIDDEN_TEXT: 1}


def test_an_inserted_symbol_replaces_the_bracket_that_holds_its_place(text_of):
    assert text_of(doc("5", ("(", struct.pack("<3H", 0x6A09, 0, 0xF0B1)), "1\r")) == "5±1"


def test_a_field_shows_its_result_though_its_code_spans_paragraphs(text_of, omissions):
    field = '\x13IF \x13REF a\x141\x15 = 1 "Due" "Paid\rin full"\x14Due\x15'
    assert text_of(doc(field, ("\x13XE index\x15", HIDE), " today\r")) == "Due today"
    assert not +omissions


def test_a_number_that_the_file_does_not_store_is_counted(text_of, omissions):
    assert text_of(doc("\x13 AUTONUM \x15Scope\r")) == "Scope"
    assert +omissions == {Omitted.NUMBERING: 1}


def test_a_drop_down_list_shows_the_entry_that_was_chosen(text_of):
    entries = b"".join(struct.pack("<H", 3) + each.encode("utf-16-le") for each in ("Low", "Top"))
    form = struct.pack("<IH30xHHH", 0xFFFFFFFF, 1 << 2 | 2, 0xFFFF, 2, 0) + entries
    data = struct.pack("<IH62x", 68 + len(form), 68) + form
    pieces = "Risk: \x13 FORMDROPDOWN ", ("\x01", struct.pack("<HI", 0x6A03, 0)), "\x15\r"
    assert text_of(doc(*pieces, data=data)) == "Risk: Top"


def test_a_document_that_is_only_a_scan_is_recognised(text_of, omissions):
    def record(kind, content, instance=0):
        return struct.pack("<HHI", instance << 4, kind, len(content)) + content

    Image.new("RGB", (300, 300)).save(scan := io.BytesIO(), "PNG")
    shape = record(0xF004, record(0xF00B, struct.pack("<HI", 0x104, 1), 1))
    drawing = shape + record(0xF007, bytes(36) + record(0xF01E, bytes(17) + scan.getvalue()))
    data = struct.pack("<IHH60x", 68 + len(drawing), 68, 0x64) + drawing
    content = doc(("\x01", struct.pack("<HI", 0x6A03, 0)), "\r", data=data)
    assert text_of(content, ocr=lambda _: [("Paid", (0, 0, 50, 12))]) == "Paid"
    assert not +omissions
    assert (text_of(content), +omissions) == ("", {Omitted.PICTURE: 1})


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (doc("x\r", flags=0x100), "locked", "password"),
        (as_file({"EncryptedPackage": b"x"}), "locked", "password"),
        (doc("x\r", version=104), "unsupported", "Word 95"),
        (as_file({"VisioDocument": b"x"}), "unsupported", "Hearth reads PDF"),
        (LETTER[:6000], "damaged", "cut short"),
    ],
    ids=["password", "new file with a password", "Word 95", "another program's", "cut short"],
)
def test_what_cannot_be_read_is_refused_with_the_cause(text_of, content, code, cause):
    with pytest.raises(UnreadableError, match=cause) as refusal:
        text_of(content)
    assert refusal.value.code == code


@pytest.mark.parametrize("name", ["report.doc", "report.xls"])
@pytest.mark.parametrize(
    "content",
    [
        r"{\rtf1 10{\super 6} cells}",
        "<html><body>10<sup>6</sup> cells",
        (
            "MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n"
            "--b\nContent-Type: text/html\n\n10<sup>6</sup> cells\n--b--\n"
        ),
    ],
    ids=["RTF", "HTML", "MHTML"],
)
def test_a_file_is_read_by_its_content_whatever_its_name(text_of, content, name):
    assert text_of(content, name) == "10⁶ cells"


def test_a_folder_saved_as_a_file_holds_the_same_streams():
    tree = {f"s{size}": bytes([7]) * size for size in (0, 1, 64, 4095, 4096, 5_000_000)}
    tree["folder"] = {"inner": b"x"}
    with olefile.OleFileIO(io.BytesIO(as_file(tree)), olefile.DEFECT_INCORRECT) as file:
        assert Storage(file, file.root) == tree
