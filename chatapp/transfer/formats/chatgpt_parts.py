"""What one of ChatGPT's messages holds: words, thoughts, files, and tools' calls and results."""

import re
from collections.abc import Iterator

from chatapp.base.text import paragraphs
from chatapp.conversations.steps import WebSource
from chatapp.tools.tool import shortened
from chatapp.transfer.formats import canvas
from chatapp.transfer.formats.citations import listed_sources, resolve_citations
from chatapp.transfer.formats.foreign import (
    Attached,
    Extras,
    Part,
    Reasoning,
    Report,
    ToolUse,
    fenced,
    web_address,
)
from chatapp.transfer.formats.values import (
    Json,
    as_list,
    as_object,
    as_objects,
    as_text,
    parsed,
    within,
    words_in,
)

_POINTER = re.compile(r"(?:file-service|sediment)://(?:\w+#(?=file))?([^#?]+)")
_SANDBOX_LINK = re.compile(r"!?\[([^\[\]\n]*)\]\(sandbox:([^()\n]+)\)")
# The person's instructions, which are read elsewhere, and a line such as "Thought for 2s".
_NO_MESSAGE = ("user_editable_context", "reasoning_recap")
_WEB_RESULTS = ("tether_browsing_display", "tether_quote", "sonic_webpage")
_WEB_CHARACTERS = 4000  # of one page or list of hits, all of which later prompts would repeat


def of_user(message: Json, extras: Extras) -> list[Part]:
    content = _content(message)
    if content.get("content_type") in _NO_MESSAGE:
        return []
    attached: list[Part] = [
        extras.file(as_text(each.get("id")) or f"/{name}", name, made=False)
        for each in as_objects(_metadata(message).get("attachments"))
        if (name := as_text(each.get("name"))) or as_text(each.get("id"))
    ]
    return [_text(content) or _unknown(content), *attached, *_files(content, extras, made=False)]


def of_assistant(message: Json, extras: Extras) -> list[Part]:
    content, metadata = _content(message), _metadata(message)
    kind = as_text(content.get("content_type"))
    if kind in _NO_MESSAGE:
        return []
    if kind == "model_editable_context":  # It was never shown, and every chat repeats it.
        extras.left_out["Copies of ChatGPT's memory of you"] += bool(words_in(content))
        return []
    if kind == "thoughts":
        return [
            Reasoning(as_text(thought.get("content")) or as_text(thought.get("summary")))
            for thought in as_objects(content.get("thoughts"))
        ]
    files = _files(content, extras, made=True)
    text = _text(content)
    if kind in ("code", "execution_output"):
        return [text]
    if not text and (words := _unknown(content)):
        return [ToolUse(kind.replace("_", " "), result=words), *files]

    def unlinked(link: re.Match[str]) -> str:
        files.append(extras.file(f"sandbox:{link[2]}", link[2].rpartition("/")[2], made=True))
        return link[1]

    text = _SANDBOX_LINK.sub(unlinked, resolve_citations(text, metadata, extras))
    return [text, *files, *listed_sources(metadata)]


def of_call(message: Json, written: str) -> list[Part]:
    """`written` is what it left in the canvas, if that is its tool."""
    if written:
        return [ToolUse("canvas"), written]
    content, tool = _content(message), as_text(message.get("recipient"))
    text = as_text(content.get("text")) or _text(content) or _unknown(content)
    if tool.startswith("python"):
        return [ToolUse("python", {"code": text})]
    name = "canvas" if tool.startswith(canvas.TOOL) else tool
    return [ToolUse(name, parsed(text))] if text else []


def of_result(message: Json, extras: Extras) -> list[Part]:
    content, metadata = _content(message), _metadata(message)
    kind = content.get("content_type")
    text = as_text(content.get("text") or content.get("result")) or _text(content)
    text = text or _unknown(content)
    sources = list(_sources(content, metadata))
    files = _files([content, metadata.get("aggregate_result")], extras, made=True)
    if not (text or sources or files):
        return []
    tool = as_text(as_object(message.get("author")).get("name"))
    result = ToolUse(
        "python" if kind == "execution_output" else tool,
        result=shortened(text, _WEB_CHARACTERS) if kind in _WEB_RESULTS else text,
        sources=sources,
        failed=kind == "system_error",
        is_result=True,
    )
    return [result, *files]


def reports(message: Json, extras: Extras) -> Iterator[Part]:
    """Deep Research keeps its report in the state of a widget, which is JSON within the JSON."""
    for name, state in within(_metadata(message).get("chatgpt_sdk")):
        if name.endswith("widget_state"):
            report = as_object(parsed(as_object(parsed(state)).get("report_message")))
            for part in of_assistant(report, extras):
                yield Report(part) if isinstance(part, str) and part else part


def has_words(message: Json) -> bool:
    return bool(_text(_content(message)).strip())


def _content(message: Json) -> Json:
    content = message.get("content")
    return {"parts": [content]} if isinstance(content, str) else as_object(content)


def _metadata(message: Json) -> Json:
    return as_object(message.get("metadata"))


def _text(content: Json) -> str:
    if content.get("content_type") in ("code", "execution_output"):
        return fenced(as_text(content.get("text")), as_text(content.get("language")))
    parts = as_list(content.get("parts"))
    return paragraphs(map(_part, parts)) if parts else as_text(content.get("text"))


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    return as_text(part.get("text")) or ("" if _is_file(part) or "text" in part else words_in(part))


def _is_file(part: Json) -> bool:
    return as_text(part.get("content_type")).endswith("asset_pointer") or "asset_pointer" in part


def _unknown(content: Json) -> str:
    """The words of a kind of content that has neither `parts` nor `text`."""
    known = ("parts", "text", "language")
    rest = {name: value for name, value in content.items() if name not in known}
    return words_in({name: value for name, value in rest.items() if not _is_file(as_object(value))})


def _files(holder: object, extras: Extras, *, made: bool) -> list[Attached]:
    """Pictures, recordings and charts, wherever in it they are pointed at."""
    files = []
    for _, value in within(holder):
        part = as_object(value)
        pointer = _POINTER.match(as_text(part.get("asset_pointer") or part.get("image_url")))
        kind = as_text(part.get("content_type"))
        if pointer or kind == "image_asset_pointer":
            is_sound = kind == "audio_asset_pointer"
            name = f"Recording.{as_text(part.get('format')) or 'wav'}" if is_sound else ""
            key = pointer[1] if pointer else f"/{len(extras.files)}"
            files.append(extras.file(key, name, made=made))
    return files


def _sources(content: Json, metadata: Json) -> Iterator[WebSource]:
    listed = [metadata.get("_cite_metadata"), metadata.get("search_result_groups")]
    for source in [content, *(as_object(value) for _, value in within(listed))]:
        if url := as_text(web_address(source.get("url"))):
            text = shortened(as_text(source.get("snippet") or source.get("text")), _WEB_CHARACTERS)
            yield WebSource(title=as_text(source.get("title")) or url, url=url, text=text)
