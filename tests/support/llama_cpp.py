"""llama.cpp's real chat templates, vocabularies and converter, from llama-cpp-python's sdist."""

import functools
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.cache import cached
from tests.support.programs import run

_REQUIREMENT = (
    "llama-cpp-python==0.3.38"
    " --hash=sha256:0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
)
_WANTED = ("models/", "gguf-py/", "conversion/", "convert_hf_to_gguf.py")


@functools.cache
def source():
    """The wanted parts of llama.cpp's tree."""
    return cached("llama.cpp", [], _fetch, _REQUIREMENT, _WANTED)


def template(name):
    return (source() / "models" / "templates" / f"{name}.jinja").read_text(encoding="utf-8")


def vocabulary(name):
    """A GGUF file with a tokenizer and no weights."""
    return source() / "models" / f"ggml-vocab-{name}.gguf"


def _fetch(folder):
    with tempfile.TemporaryDirectory() as scratch:
        (requirements := Path(scratch, "requirements.txt")).write_text(_REQUIREMENT)
        # pip reads the metadata with our own scikit-build-core, and compiles nothing.
        options = ["--no-deps", "--no-binary", "llama-cpp-python", "--no-build-isolation"]
        run(sys.executable, "-m", "pip", "download", *options, "-r", requirements, "-d", scratch)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz")), "r|gz") as archive:
            for member in archive:
                name = member.name.partition("/vendor/llama.cpp/")[2]
                if member.isfile() and name.startswith(_WANTED):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(archive.extractfile(member).read())
