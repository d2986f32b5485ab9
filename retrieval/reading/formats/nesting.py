"""Parts that lie within a cell, a note or a box."""

from collections.abc import Iterable, Iterator

from retrieval.reading.parts import Heading, Page, Paragraph, Part, Row
from retrieval.tables.cells import Merged, text_of


def flattened(parts: Iterable[Part]) -> str:
    """For a cell, a note or a header, which has no room for a table: a row is `[a; b]`."""
    lines = []
    for part in parts:
        if isinstance(part, Row):
            own = (c for c in part.cells if isinstance(c, str) or c.merged is not Merged.LEFT)
            texts = [" ".join(text_of(cell).split()) for cell in own]
            lines.append(f"[{'; '.join(texts)}]" if sum(map(bool, texts)) > 1 else "".join(texts))
        elif not isinstance(part, Page):
            lines.append(part.text)
    return "\n".join(filter(str.strip, lines))


def without_headings(parts: Iterable[Part]) -> Iterator[Part]:
    """Those of a text box or an embedded file must not end the sections of the document."""
    for part in parts:
        if not isinstance(part, Page):
            yield Paragraph(part.text) if isinstance(part, Heading) else part
