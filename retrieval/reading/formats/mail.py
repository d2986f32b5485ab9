"""E-mail, singly or in a mailbox, with its attachments. One message is in memory at a time."""

import base64
import codecs
import email.policy
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from email.message import EmailMessage
from email.parser import BytesFeedParser
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import unquote

from retrieval.reading.encodings import decode, encoding_of
from retrieval.reading.formats import html
from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Heading, Page, Paragraph, Part, Row, Source

_SEPARATOR = re.compile(rb"From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d")
_FIELD = re.compile(rb"([!-9;-~]+):|[ \t]")
_TELLING = {b"to", b"subject", b"date", b"message-id", b"mime-version", b"received"}
_PICTURE = re.compile(r"""\bsrc=["']?(?:cid:)?([^"'\s>]+)""", re.IGNORECASE)
_SHOWN = ("From", "Reply-To", "To", "Cc", "Bcc", "Date")
_SIGNATURE = re.compile(r"application/((x-)?pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")
_BODIES = re.compile(r"text/(plain|html)|multipart/.*")
_DEEPEST = 5
_LEVELS_FROM = -2 * _DEEPEST - 2  # above any heading of a body or an attachment


def is_mail(head: bytes) -> bool:
    """Also a web page in one file, which Word and Confluence save under the name of a .doc."""
    names = set()
    for line in b"".join(_lines(io.BytesIO(head))).lstrip().splitlines():
        if field := _FIELD.match(line):
            names.add((field[1] or b"").lower())
        elif not _SEPARATOR.match(line):
            break
    is_page = {b"mime-version", b"content-type"} <= names
    return is_page or (b"from" in names and len(names & _TELLING) >= 2)


def read(source: Source, file: BinaryIO) -> Iterator[Part]:
    size = source.path.stat().st_size
    lines = _lines(file)
    first = next(filter(bytes.strip, lines))
    is_mailbox = bool(_SEPARATOR.match(first))
    for message in _messages(chain([first], lines), is_mailbox):
        parts = _message(message, source)
        yield from or_counted(parts, source) if is_mailbox else parts
        source.report(file.tell() / size)


def opening(subject: str, fields: Mapping[str, str], source: Source) -> Iterator[Part]:
    yield Heading(subject or "(No subject)", _LEVELS_FROM + 2 * source.depth)
    yield Paragraph("\n".join(f"{name}: {value}" for name, value in fields.items() if value))


def plain_body(text: str) -> Iterator[Part]:
    return map(Paragraph, re.split(r"\n\s*\n", text))


def html_body(text: str, source: Source) -> Iterator[Part]:
    return html.parts([text], source.omissions, titled=False)


def pictures_in(page: str) -> set[str]:
    """The ids or addresses of those that it shows, which its reader counts."""
    return set(map(unquote, _PICTURE.findall(page)))


def mime_body(content: bytes, source: Source) -> Iterator[Part]:
    return _content(next(_messages([content])), source)


def attachment(name: str, content: bytes, source: Source) -> Iterator[Part]:
    yield Heading(f"Attachment: {name or 'unnamed'}", _LEVELS_FROM + 2 * source.depth + 1)
    yield from or_counted(read_file(name, content, source), source)
    yield Page(None)


def attached_message(reader: Callable[[Source], Iterator[Part]], source: Source) -> Iterator[Part]:
    def parts() -> Iterator[Part]:
        yield from reader(_within(source))

    yield Heading("Attached message", _LEVELS_FROM + 2 * source.depth + 1)
    yield from or_counted(parts(), source)


def read_file(name: str, content: bytes, source: Source) -> Iterator[Part]:
    source.limits.check_size(len(content))
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        inner = replace(_within(source), path=Path(file.name), name=name)
        yield from source.read_attachment(replace(inner, report=lambda _: source.report(0)))


def _within(source: Source) -> Source:
    if source.depth >= _DEEPEST:
        raise UnreadableError("too_large", f"It lies within over {_DEEPEST} e-mails.")
    return replace(source, depth=source.depth + 1)


def or_counted(parts: Iterable[Part], source: Source) -> Iterator[Part]:
    """What cannot be read is counted, with the cause in its place, and the rest is still read."""
    try:
        yield from parts
    except UnreadableError as error:
        if error.code != "empty":
            source.omit(Omitted.ATTACHMENT)
        yield Paragraph(f"(Not read. {error})")


def has_text(parts: Iterable[Part]) -> bool:
    return any(isinstance(p, Row) or (not isinstance(p, Page) and p.text.strip()) for p in parts)


def encrypted() -> UnreadableError:
    return UnreadableError(
        "locked", "This e-mail is encrypted, or sealed by its signature. Save it as PDF or text."
    )


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """The parser takes bytes in which ASCII is itself, and Windows saves text as UTF-16."""
    is_wide = b"\0" in file.read(8)
    file.seek(0)
    if is_wide:
        yield from map(str.encode, codecs.getreader(encoding_of(file))(file, "replace"))
    else:
        yield file.readline().removeprefix(codecs.BOM_UTF8)
        yield from iter(file.readline, b"")


def _messages(lines: Iterable[bytes], is_mailbox: bool = False) -> Iterator[EmailMessage]:
    policy: Any = email.policy.default
    parser = BytesFeedParser(policy=policy)
    for number, line in enumerate(lines):
        if is_mailbox and number and _SEPARATOR.match(line):
            yield cast("EmailMessage", parser.close())
            parser = BytesFeedParser(policy=policy)
        parser.feed(line)
    yield cast("EmailMessage", parser.close())


def _message(message: EmailMessage, source: Source) -> Iterator[Part]:
    subject, fields = _field(message, "Subject"), {name: _field(message, name) for name in _SHOWN}
    if subject or any(fields.values()):
        yield from opening(subject, fields, source)
    yield from _content(message, source)


def _field(message: EmailMessage, name: str) -> str:
    """Old programs put their own encoding's bytes into headers."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    text = decode(str(raw).encode("utf-8", "surrogateescape"), message.get_content_charset())
    return str(email.policy.default.header_factory("Subject", " ".join(text.split())))


def _content(part: EmailMessage, source: Source) -> Iterator[Part]:
    kind = part.get_content_type()
    inner = cast("list[EmailMessage]", part.get_payload()) if part.is_multipart() else []
    if _ENCRYPTED.fullmatch(kind):
        raise encrypted()
    if kind in ("message/rfc822", "message/global") and inner:
        yield from attached_message(partial(_forwarded, part, inner[0]), source)
    elif kind.startswith("message/"):  # a report on delivery, which is all in fields
        for each in inner:
            yield Paragraph("\n".join(f"{name}: {value}" for name, value in each.raw_items()))
            yield from _content(each, source)
    elif kind == "multipart/alternative" and inner:
        yield from _richest(inner, source)
    elif kind == "multipart/related" and inner:
        yield from _page(part, inner, source)
    elif inner:
        for each in inner:
            yield from or_counted(_content(each, source), source)
    elif _SIGNATURE.fullmatch(kind):
        return
    elif part.get_filename() or part.is_attachment() or not _BODIES.fullmatch(kind):
        yield from attachment(part.get_filename() or "", _bytes(part), source)
    else:
        text = decode(_bytes(part), part.get_content_charset())
        if str(part.get_param("delsp")).lower() == "yes":  # a line may end within a word
            text = text.replace(" \n", "")
        yield from html_body(text, source) if kind == "text/html" else plain_body(text)
        yield END_OF_TABLE


def _forwarded(part: EmailMessage, message: EmailMessage, source: Source) -> Iterator[Part]:
    # The standard forbids this encoding here, so the parser does not undo it, but programs use it.
    if part.get("Content-Transfer-Encoding", "").lower() == "base64" and not message.keys():
        message = next(_messages([base64.b64decode(_bytes(message) + b"==")]))
    yield from _message(message, source)


def _richest(versions: list[EmailMessage], source: Source) -> Iterator[Part]:
    """As mail programs choose: plain text has lost what was struck, raised, hidden or in cells."""
    bodies = [each for each in versions if _BODIES.fullmatch(each.get_content_type())]
    bodies.sort(key=lambda each: each.get_content_type() != "text/plain")
    for body in reversed(bodies):
        parts = list(_content(body, source))
        yield from parts
        if has_text(parts):
            break
    for each in versions:
        if each.get_content_type() == "text/calendar" or not bodies:
            yield from _content(each, source)


def _page(page: EmailMessage, parts: list[EmailMessage], source: Source) -> Iterator[Part]:
    """A body, and the files that it shows."""
    start = page.get_param("start")
    body = next((each for each in parts if start and each["Content-ID"] == start), parts[0])
    yield from _content(body, source)
    pages = (each for each in body.walk() if each.get_content_type() == "text/html")
    shown = pictures_in("".join(_bytes(each).decode("latin-1") for each in pages))
    for each in parts:
        if each is body or each.get_content_type() == "text/css":
            continue
        if each["Content-Location"] and not each.is_attachment():
            # Of a saved page. Excel keeps its sheets so, hidden ones too.
            source.omit(Omitted.ATTACHMENT, each.get_content_type() == "text/html")
        elif each.is_attachment() or str(each["Content-ID"]).strip("<> ") not in shown:
            yield from or_counted(_content(each, source), source)


def _bytes(part: EmailMessage) -> bytes:
    return cast("bytes | None", part.get_payload(decode=True)) or b""
