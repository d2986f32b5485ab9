"""ChatGPT's citation markup, as Markdown links or plain names."""

import json
import re
from urllib.parse import quote

from chatapp.transfer.formats.values import Json, as_list, as_objects, as_text

# U+E200 kind U+E202 argument U+E202 argument U+E201, or the older 【3†source】.
_SPAN = re.compile("( ?)(\ue200[^\ue200\ue201]*\ue201|【[\\d:]{1,12}†[^【】]{0,200}】)")
_UNCLOSED_SPAN = re.compile("\ue200[a-z_]*(?:\ue202\\w*)*", re.ASCII)
_MARKERS = re.compile("[\ue200-\ue206]")
_MARKDOWN = re.compile(r"[\\\[\]<>*_`]")


def resolve_citations(text: str, metadata: Json) -> str:
    references = {
        as_text(reference.get("matched_text")): reference
        for reference in as_objects(metadata.get("content_references"))
    }

    def replace(span: re.Match[str]) -> str:
        space, markup = span.groups()
        if name := _name(markup):
            return space + name
        links = _links(references.get(markup, {}))
        return f" ({', '.join(links)})" if links else ""

    return _MARKERS.sub("", _UNCLOSED_SPAN.sub("", _SPAN.sub(replace, text)))


def _name(markup: str) -> str:
    """Some spans are words of the sentence, such as entity["city", "Paris", "in France"]."""
    kind, _, rest = markup[1:-1].partition("\ue202")
    argument = rest.partition("\ue202")[0]
    if kind in ("url", "link_title", "video"):
        return argument
    if not kind.endswith(("entity", "product")):
        return ""
    try:
        fields = as_list(json.loads(argument))
    except (ValueError, RecursionError):
        return ""
    return as_text(fields[1]) if len(fields) > 1 else ""


def _links(reference: Json) -> list[str]:
    links = []
    for source in as_objects(reference.get("items")) or [reference]:
        url = as_text(source.get("url"))
        title = as_text(source.get("title") or source.get("attribution") or source.get("name"))
        label = _MARKDOWN.sub(r"\\\g<0>", " ".join((title or url).split()))
        if url.startswith(("http://", "https://")):
            links.append(f"[{label}]({quote(url, safe=':/?#@!$&*+,;=%~')})")
        elif title:
            links.append(label)
    return links
