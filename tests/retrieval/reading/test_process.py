"""The child process: its limits, and that it never outlives or harms its caller."""

import os
import signal
import subprocess
import sys
import zipfile
from contextlib import closing, suppress

import psutil
import pytest
from PIL import Image

from retrieval.reading import Limits, UnreadableError, read
from retrieval.reading.limits import MB
from tests.chatapp.knowledge.library import workbook
from tests.support import faulty_ocr
from tests.support.pdfs import lines, pdf


def refusal(path, **options):
    with pytest.raises(UnreadableError) as caught:
        list(read(path, **options))
    return caught.value.code, str(caught.value)


@pytest.fixture
def picture(tmp_path):
    Image.new("L", (40, 40)).save(path := tmp_path / "a.png")
    return path


def test_pages_stream_with_their_progress(tmp_path):
    (path := tmp_path / "a").write_bytes(pdf([lines(f"Sheet {n}.") for n in range(1, 121)]))
    shares = []
    blocks = list(read(path, progress=shares.append))
    assert [(b.page, b.text) for b in blocks] == [(n, f"Sheet {n}.") for n in range(1, 121)]
    assert shares == sorted(shares)
    assert {0.5, 1} <= set(shares)
    assert refusal(path, limits=Limits(pages=119)) == (
        "too_large",
        "This file has 120 pages, and the limit is 119. Split it up.",
    )


def test_sizes_past_their_limits_are_refused(tmp_path, picture):
    with zipfile.ZipFile(path := tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(3 * MB))
    assert (
        "unpacks to more than the limit of 2 MB"
        in refusal(path, limits=Limits(unpacked_bytes=2 * MB))[1]
    )
    assert refusal(path, limits=Limits(file_bytes=100))[0] == "too_large"
    assert "40 by 40" in refusal(picture, ocr=faulty_ocr.crash, limits=Limits(pixels=99))[1]


@pytest.mark.parametrize(("content", "code"), [("", "empty"), (" \n\n", "no_text")])
def test_a_file_without_text_is_refused(tmp_path, content, code):
    (path := tmp_path / "a.txt").write_text(content)
    assert refusal(path)[0] == code


def test_a_parser_that_spins_swells_or_crashes_ends_only_its_own_process(picture):
    assert refusal(picture, ocr=faulty_ocr.spin, limits=Limits(step_seconds=1))[0] == "too_slow"
    assert (
        "600 MB of memory"
        in refusal(picture, ocr=faulty_ocr.swell, limits=Limits(memory_bytes=600 * MB))[1]
    )
    assert "crashed the reader" in refusal(picture, ocr=faulty_ocr.crash)[1]


def reader():
    def is_reader(process):
        with suppress(psutil.NoSuchProcess):  # another test's child, which has ended
            return "retrieval.reading.child" in process.cmdline()

    (child,) = filter(is_reader, psutil.Process().children())
    return child


@pytest.fixture
def long_text(tmp_path):
    (path := tmp_path / "a.txt").write_text("Some words.\n\n" * 100_000)
    return path


def test_the_child_ends_when_its_caller_stops_reading(long_text):
    with closing(read(long_text)) as blocks:
        next(blocks)
        child = reader()
    assert not child.is_running()


def test_a_shutdown_is_not_blamed_on_the_file(long_text):
    next(blocks := read(long_text))
    os.kill(reader().pid, signal.SIGTERM)
    with pytest.raises(InterruptedError):
        list(blocks)


def test_the_command_prints_the_text_or_the_cause(tmp_path):
    def extract(name):
        command = [sys.executable, "-m", "chatapp", "extract", tmp_path / name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout, done.stderr.rpartition(": ")[2]

    (tmp_path / "a").write_bytes("Größe".encode("cp1252"))
    (tmp_path / "b").write_bytes(pdf([[]], locked=True))
    assert extract("a") == (0, "Größe\n", "")
    (tmp_path / "d").write_bytes(workbook())
    assert extract("d")[::2] == (0, "1 hidden sheet.\n")
    assert extract("c") == (1, "", "No such file or directory.\n")
    status, _, cause = extract("b")
    assert (status, cause[:34]) == (1, "This PDF is locked with a password")
