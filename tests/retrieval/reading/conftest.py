from collections import Counter

import pytest

from retrieval.reading import LIMITS, as_text
from retrieval.reading.formats import read_parts
from retrieval.reading.outline import outline
from retrieval.reading.parts import Source


@pytest.fixture
def omissions():
    """What the last reading left out."""
    return Counter()


@pytest.fixture
def blocks_of(tmp_path, omissions):
    """Reads in this process, which spares each test the start of a child."""

    def blocks_of(content, name="file", ocr=None):
        path = tmp_path / "upload"
        if hasattr(content, "save"):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        omissions.clear()
        source = Source(path, name, LIMITS, ocr, lambda _: None, read_parts, omissions=omissions)
        return list(outline(read_parts(source)))

    return blocks_of


@pytest.fixture
def text_of(blocks_of):
    return lambda *arguments, **options: "".join(as_text(blocks_of(*arguments, **options))).strip()
