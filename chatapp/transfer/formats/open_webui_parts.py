"""What one of Open WebUI's messages holds: words, reasoning, tool calls, files and sources."""

import base64
import hashlib
import html
import mimetypes
import re
from collections.abc import Iterator
from itertools import zip_longest

from chatapp.base.text import paragraphs
from chatapp.conversations.values import Citation
from chatapp.transfer.formats.citations import link
from chatapp.transfer.formats.foreign import (
    Attached,
    Extras,
    Part,
    Reasoning,
    ToolUse,
    readable,
    web_address,
)
from chatapp.transfer.formats.values import (
    Json,
    as_list,
    as_object,
    as_objects,
    as_text,
    parsed,
    words_in,
)

_DETAILS = re.compile(
    r'<details(?=[^<>]*\stype=")((?:\s+[\w-]+="[^"<]*")+)\s*>'
    r"\s*(?:<summary>([^<]*)</summary>)?(.*?)(?:</details>|\Z)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r'([\w-]+)="([^"]*)"')
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)
_FENCED = re.compile(r"```\w*\n(.*?)\n?```", re.DOTALL)
_DATA = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w=-]+)*;base64,")
# One that the text holds, or that stayed on the old server.
_PICTURE = re.compile(r"!\[[^\[\]\n]*\]\(((?:data:|/api/v1/files/|/cache/)[^()\s]+)\)")
_CODE_OR_MARK = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|\[(\d{1,3})\](?![(:])", re.DOTALL)


def of_user(message: Json, extras: Extras) -> list[Part]:
    content = message.get("content")
    return [
        _joined(content),
        *_files([*as_objects(content), *_listed(message)], extras, made=False),
    ]


def of_result(message: Json) -> list[Part]:
    text = _joined(message.get("content"))
    return [ToolUse(as_text(message.get("name")), result=text, is_result=True)] if text else []


def of_assistant(message: Json, extras: Extras) -> list[Part]:
    parts = list(_split(_joined(message.get("content")), extras))
    # Newer versions write the reply as items too, and may leave any kind of them out of the text.
    kinds = {type(part) for part in parts if part}
    parts += [part for part in _output(message, extras) if type(part) not in kinds]
    for run in as_objects(message.get("code_executions")):
        result = as_object(run.get("result"))
        parts += _code(as_text(run.get("code")), result, extras)
    if merged := as_text(as_object(message.get("merged")).get("content")):
        parts += ["**Merged response**", merged]
    citations, addresses = _sources(message)

    shown: list[Part] = []
    for part in parts:
        if isinstance(part, str):
            text, pictures = _without_pictures(part, extras)
            shown += [_linked(text, addresses), *pictures]
        else:
            shown.append(part)
    return [*shown, *_files(_listed(message), extras, made=True), *citations]


def _joined(content: object) -> str:
    parts = [as_text(as_object(part).get("text", part)) for part in as_list(content)]
    return as_text(content) or paragraphs(parts)


def _split(content: str, extras: Extras) -> Iterator[Part]:
    """Open WebUI folds its own work in <details> that have a type. Any others are the model's."""
    end = 0
    for details in _DETAILS.finditer(content):
        yield content[end : details.start()].strip()
        end = details.end()
        fields = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(details[1])}
        kind, body = fields.get("type"), details[3].strip()
        if kind == "reasoning":
            yield Reasoning(_QUOTE_MARK.sub("", html.unescape(body)).strip())
        elif kind == "code_interpreter":
            code = _FENCED.match(body)
            output = parsed(fields.get("output")) or (body[code.end() :].strip() if code else "")
            yield from _code(code[1] if code else body, output, extras)
        elif kind == "tool_calls":
            result = fields.get("result") or fields.get("results") or html.unescape(body)
            arguments = parsed(fields.get("arguments") or fields.get("content"))
            yield ToolUse(fields.get("name", ""), arguments, readable(parsed(result)))
            yield from _files(as_list(parsed(fields.get("files"))), extras, made=True)
        else:
            yield ToolUse(html.unescape(details[2] or "") or kind or "", result=html.unescape(body))
    yield content[end:].strip() if end else content


def _output(message: Json, extras: Extras) -> Iterator[Part]:
    items = as_objects(message.get("output"))
    answers = {
        as_text(item.get("call_id")): item
        for item in items
        if item.get("type") == "function_call_output"
    }
    for item in items:
        kind = as_text(item.get("type"))
        text = _joined(item.get("content") or item.get("summary"))
        if kind == "reasoning":
            yield Reasoning(text)
        elif kind == "function_call":
            answer = answers.get(as_text(item.get("call_id")), {})
            result = _joined(answer.get("output")) or words_in(answer.get("output"))
            yield ToolUse(as_text(item.get("name")), parsed(item.get("arguments")), result)
            yield from _files(_listed(answer), extras, made=True)
        elif kind.endswith("code_interpreter"):
            yield from _code(as_text(item.get("code")), item.get("output"), extras)
        elif text:
            yield text
        elif kind not in ("message", "function_call_output") and (words := words_in(item)):
            yield ToolUse(kind, result=words)


def _code(code: str, output: object, extras: Extras) -> list[Part]:
    fields = as_object(output)
    printed = [readable(value) for name, value in fields.items() if name != "files" and value]
    text, pictures = _without_pictures(paragraphs(printed) if fields else readable(output), extras)
    return [
        ToolUse("python", {"code": code}, text),
        *pictures,
        *_files(_listed(fields), extras, made=True),
    ]


def _without_pictures(text: str, extras: Extras) -> tuple[str, list[Attached]]:
    pictures = list(_files(_PICTURE.findall(text), extras, made=True))
    return (_PICTURE.sub("", text).strip() if pictures else text), pictures


def _listed(holder: Json) -> list[object]:
    return as_list(holder.get("files"))


def _files(listed: list[object], extras: Extras, *, made: bool) -> Iterator[Attached]:
    for each in listed:
        file = {"url": each} if isinstance(each, str) else as_object(each)
        if "text" in file or not file:  # a part of the message's own words
            continue
        image = file.get("image_url")
        url = as_text(file.get("url") or as_object(image).get("url") or image)
        stored = as_object(file.get("file"))
        name = as_text(file.get("name") or stored.get("filename"))
        if data := _DATA.match(url):
            name = name or f"image{mimetypes.guess_extension(data[1]) or ''}"
            yield extras.file(_key(url, name), name, made=made, content=_decoded(url[data.end() :]))
            continue
        # Of a document, the export has only the text that was read from it.
        text = as_text(as_object(stored.get("data")).get("content") or file.get("content"))
        is_text = (mimetypes.guess_type(name)[0] or "").startswith("text/")
        if text:
            own = name if is_text else f"{name or 'Document'}.txt"
            yield extras.file(_key(text, own), own, made=made, content=text.encode())
        if not (text and is_text):
            key = as_text(file.get("id")) or url or name or str(len(extras.files))
            yield extras.file(f"/{key}", name, made=made)


def _key(content: str, name: str) -> str:
    return hashlib.sha256(f"{name}\0{content}".encode()).hexdigest()


def _decoded(text: str) -> bytes | None:
    try:
        return base64.b64decode(text)
    except ValueError:
        return None  # so it is marked and counted as one that the export does not hold


def _sources(message: Json) -> tuple[list[Citation], list[str]]:
    """Each passage; and each source's address, if any, in the order of marks such as [1]."""
    citations, addresses = [], {}
    for entry in as_objects(message.get("sources") or message.get("citations")):
        source = as_object(entry.get("source"))
        passages = zip_longest(as_list(entry.get("document")), as_list(entry.get("metadata")))
        for passage, fields in list(passages) or [("", {})]:
            about = as_object(fields)
            key = as_text(about.get("source") or source.get("id") or source.get("name"))
            known = (key, source.get("url"), source.get("name"))
            url = as_text(next(filter(None, map(web_address, known)), ""))
            name = as_text(about.get("title") or about.get("name") or source.get("name")) or key
            page = about.get("page")  # from 0
            addresses[key] = url
            citations.append(
                Citation(
                    file_id="",
                    filename=name or "Source",
                    page=page + 1 if isinstance(page, int) and 0 <= page < 1_000_000 else None,
                    text=as_text(passage) or name,
                    url=url or None,
                )
            )
    return citations, list(addresses.values())


def _linked(text: str, addresses: list[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        number = int(match[1] or 0)
        url = addresses[number - 1] if 0 < number <= len(addresses) else ""
        return link(match[0], url) if url else match[0]

    return _CODE_OR_MARK.sub(replace, text) if addresses else text
