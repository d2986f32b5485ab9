"""Citations are attached here, by code, and never written by the model."""

from collections.abc import Sequence
from typing import Any

from chatapp.conversations.values import Citation
from chatapp.knowledge.models import File, Source
from chatapp.llm.text import without_reasoning
from retrieval.support import Support, supporting

_MOST = 12
_LONGEST = 1500  # characters; a longer source is shown from its first quote on
_LEAD = 200


def cite(reply: str, sources: Sequence[Source], question: str = "") -> list[Citation]:
    """Those of `sources` that support the reply, in the order in which it uses them."""
    texts = [source.text for source in sources]
    found = supporting(without_reasoning(reply), texts, question)
    return [_citation(sources[support.passage], support) for support in found[:_MOST]]


def stored(citations: Sequence[Citation]) -> list[dict[str, Any]]:
    """For the reply's row, less those of a file that was deleted while the reply was written."""
    named = File.objects.select_for_update().filter(pk__in=[each.file_id for each in citations])
    alive = {"", *named.values_list("pk", flat=True)}
    return [each.model_dump() for each in citations if each.file_id in alive]


def _citation(source: Source, support: Support) -> Citation:
    text = source.text
    quotes = [text[start:end] for start, end in support.quotes]
    if len(text) > _LONGEST:
        first = support.quotes[0][0] if support.quotes else 0
        start = text.find(" ", first - _LEAD, first) + 1 or first if first > _LEAD else 0
        text = text[start : start + _LONGEST]
    return Citation(
        file_id=source.file_id or "",
        filename=source.title,
        page=source.page,
        text=text,
        quotes=[quote for quote in quotes if quote in text],
        url=source.url or None,
    )
