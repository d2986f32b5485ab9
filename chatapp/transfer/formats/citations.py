"""ChatGPT's markup within a reply, as Markdown links or plain words."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from chatapp.base.text import utf16_length
from chatapp.conversations.values import Citation
from chatapp.transfer.formats.foreign import Extras, web_address
from chatapp.transfer.formats.values import Json, as_list, as_object, as_objects, as_text, parsed

_SPAN = re.compile(
    "( ?)("
    "\ue200[^\ue200\ue201]*\ue201"  # U+E200 kind U+E202 argument U+E202 argument U+E201
    "|【[\\d:]{1,12}†[^【】]{0,200}】"
    r"|(?:&#8203;)?(?:``)?【oaicite:\d{1,4}】(?:``)?(?:&#8203;)?"
    r"|(?:&#8203;)?:{1,2}contentReference\[oaicite:\d{1,4}\]\{index=\d{1,4}\}"
    ")"
)
_NUMBERED = re.compile(r"oaicite:(\d+)")
_UNCLOSED_SPAN = re.compile("\ue200[a-z_]*(?:\ue202\\w*)*", re.ASCII)
_MARKERS = re.compile("[\ue200-\ue206]")
_WRITING = re.compile(
    r"^:::writing\{([^\n]*)\}[ \t]*\n(.*?)(?:\n:::[ \t]*$|\Z)", re.MULTILINE | re.DOTALL
)
_HEADING = re.compile(r'\b(?:subject|title)="([^"]+)"')
_MARKDOWN = re.compile(r"[\\\[\]<>*_`]")


def resolve_citations(text: str, metadata: Json, extras: Extras) -> str:
    references = as_objects(metadata.get("content_references"))
    by_markup = {as_text(reference.get("matched_text")): reference for reference in references}
    older = as_objects(metadata.get("citations"))
    spans = list(_SPAN.finditer(text))
    by_place = _by_place(text, [span for span in spans if "【" in span[2]], older)

    def replace(span: re.Match[str]) -> str:
        space, markup = span.groups()
        if words := _words(markup):
            return space + words
        known = [by_markup.get(markup, {}), by_place.get(span.start(2), {})]
        if number := _NUMBERED.search(markup):
            known += [*references[int(number[1]) :][:1], *older[int(number[1]) :][:1]]
        if links := next(filter(None, map(_links, known)), None):
            return f" ({', '.join(links)})"
        if alternative := as_text(known[0].get("alt")).strip():
            return space + alternative
        extras.left_out["Citations and cards that the export does not describe"] += 1
        return ""

    text = _MARKERS.sub("", _UNCLOSED_SPAN.sub("", _SPAN.sub(replace, text)))
    return _WRITING.sub(_unwrapped, text)


def listed_sources(metadata: Json) -> Iterator[Citation]:
    """Those under a reply, which no mark in its text stands for."""
    for reference in as_objects(metadata.get("content_references")):
        for source in as_objects(reference.get("sources")):
            if url := as_text(web_address(source.get("url"))):
                title = as_text(source.get("title")) or url
                text = as_text(source.get("snippet")) or title
                yield Citation(file_id="", filename=title, page=None, text=text, url=url)


def escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def link(label: str, url: str) -> str:
    return f"[{escaped(label)}]({quote(url, safe=':/?#@!$&*+,;=%~')})"


def _by_place(text: str, spans: list[re.Match[str]], citations: list[Json]) -> dict[int, Json]:
    """Older citations name only an offset, which is in characters or in UTF-16 units."""
    starts = {at: each for each in citations if isinstance(at := each.get("start_ix"), int)}
    in_units, units, before = [], 0, 0
    for span in spans:
        units += utf16_length(text[before : span.start(2)])
        before = span.start(2)
        in_units.append(units)
    places = [span.start(2) for span in spans]
    offsets = max(places, in_units, key=lambda way: len(starts.keys() & way))
    if len(citations) == len(spans) and not starts.keys() >= set(offsets):
        return dict(zip(places, citations, strict=True))
    return {place: starts.get(offset, {}) for place, offset in zip(places, offsets, strict=True)}


def _words(markup: str) -> str:
    """Some spans are words of the sentence, such as entity["city", "Paris", "in France"]."""
    kind, argument, address, *_ = [*markup[1:-1].split("\ue202"), "", ""]
    if kind in ("url", "link_title", "video"):
        return link(argument, address) if web_address(address) else argument
    if not kind.endswith(("entity", "product")):
        return ""
    fields = as_list(parsed(argument))
    return as_text(fields[1]) if len(fields) > 1 else ""


def _links(reference: Json) -> list[str]:
    items = as_objects(reference.get("items")) or as_objects(reference.get("fallback_items"))
    sources = [
        source
        for item in items or [reference, as_object(reference.get("metadata"))]
        for source in [item, *as_objects(item.get("supporting_websites"))]
    ]
    links = []
    for source in sources:
        url = as_text(web_address(source.get("url")))
        title = as_text(source.get("title") or source.get("attribution") or source.get("name"))
        links.append(link(title or url, url) if url else escaped(title))
    return list(dict.fromkeys(filter(None, links)))


def _unwrapped(block: re.Match[str]) -> str:
    """A draft of a letter or a post, which ChatGPT shows in a frame."""
    heading = _HEADING.search(block[1])
    return f"**{escaped(heading[1])}**\n\n{block[2]}" if heading else block[2]
