"""E-mail, singly or in a mailbox, with its attachments. One message is in memory at a time."""

import codecs
import email.policy
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from email.message import EmailMessage
from email.parser import BytesFeedParser
from pathlib import Path
from typing import Any, BinaryIO, cast

from retrieval.reading.encodings import decode
from retrieval.reading.formats import html
from retrieval.reading.limits import UnreadableError
from retrieval.reading.parts import Heading, Page, Paragraph, Part, Source

_SEPARATOR = re.compile(rb"From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d")
_FIELD = re.compile(rb"([!-9;-~]+):|[ \t]")
_TELLING = {b"to", b"subject", b"date", b"message-id", b"mime-version", b"received"}
_DEEPEST = 5
_LEVELS_FROM = -2 * _DEEPEST - 2  # above any heading of a body or an attachment


def is_mail(head: bytes) -> bool:
    names = set()
    for line in head.removeprefix(codecs.BOM_UTF8).lstrip().splitlines():
        if field := _FIELD.match(line):
            names.add((field[1] or b"").lower())
        elif not _SEPARATOR.match(line):
            break
    return b"from" in names and len(names & _TELLING) >= 2


def read(source: Source, file: BinaryIO) -> Iterator[Part]:
    size = source.path.stat().st_size
    for message in _messages(file):
        yield from _message(message, source)
        source.report(file.tell() / size)


def _messages(file: BinaryIO) -> Iterator[EmailMessage]:
    policy: Any = email.policy.default
    parser = BytesFeedParser(policy=policy)
    first = next(filter(bytes.strip, file)).removeprefix(codecs.BOM_UTF8)
    is_mailbox = _SEPARATOR.match(first)
    parser.feed(first)
    for line in file:
        if is_mailbox and _SEPARATOR.match(line):
            yield cast("EmailMessage", parser.close())
            parser = BytesFeedParser(policy=policy)
        parser.feed(line)
    yield cast("EmailMessage", parser.close())


def _message(message: EmailMessage, source: Source) -> Iterator[Part]:
    yield Heading(_field(message, "Subject") or "(No subject)", _LEVELS_FROM + 2 * source.depth)
    fields = {name: _field(message, name) for name in ("From", "To", "Cc", "Date")}
    yield Paragraph("\n".join(f"{name}: {value}" for name, value in fields.items() if value))
    yield from _content(message, source)


def _field(message: EmailMessage, name: str) -> str:
    """Old programs put their own encoding's bytes into headers."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    text = decode(str(raw).encode("utf-8", "surrogateescape"), message.get_content_charset())
    return str(email.policy.default.header_factory("Subject", " ".join(text.split())))


def _content(part: EmailMessage, source: Source) -> Iterator[Part]:
    kind = part.get_content_type()
    inner = cast("list[EmailMessage]", part.get_payload()) if part.is_multipart() else []
    if kind in ("multipart/encrypted", "application/pkcs7-mime"):
        raise UnreadableError("locked", "This e-mail is encrypted. Save a decrypted copy.")
    if kind == "message/rfc822" and source.depth < _DEEPEST:
        yield from _message(inner[0], replace(source, depth=source.depth + 1))
    elif kind == "multipart/alternative" and inner:
        yield from _content(inner[-1] if _is_page(inner[-1]) else _fullest(inner), source)
    elif inner:
        for each in inner[:1] if kind == "multipart/related" and _is_page(part) else inner:
            yield from _content(each, source)
        if kind == "multipart/related":
            for each in filter(EmailMessage.is_attachment, inner[1:]):
                yield from _attachment(each, source)
    elif part.get_filename() or part.is_attachment():
        yield from _attachment(part, source)
    elif kind in ("text/plain", "text/html"):
        text = decode(_bytes(part), part.get_content_charset())
        if kind == "text/html":
            yield from html.parts([text], titled=False)
        else:
            yield from map(Paragraph, re.split(r"\n\s*\n", text))


def _is_page(part: EmailMessage) -> bool:
    return part.get_content_type() == "multipart/related"


def _fullest(versions: list[EmailMessage]) -> EmailMessage:
    """The plain one, unless the page has tables or the plain one only points to the page."""
    plain = versions[0]
    page = next(
        (each for each in versions[1:] if each.get_content_type() != "text/calendar"), plain
    )
    has_more = page.is_multipart() or b"<table" in _bytes(page).lower() or len(_bytes(plain)) < 200
    return page if has_more else plain


def _bytes(part: EmailMessage) -> bytes:
    return cast("bytes | None", part.get_payload(decode=True)) or b""


def _attachment(part: EmailMessage, source: Source) -> Iterator[Part]:
    """One that cannot be read is named, with the cause, and the message is still read."""
    name = part.get_filename() or "unnamed"
    yield Heading(f"Attachment: {name}", _LEVELS_FROM + 2 * source.depth + 1)
    with tempfile.NamedTemporaryFile() as file:
        size = file.write(_bytes(part))
        file.flush()
        inner = replace(source, path=Path(file.name), name=name, depth=source.depth + 1)
        try:
            source.limits.check_size(size)
            if inner.depth > _DEEPEST:
                raise UnreadableError("too_large", f"It lies within over {_DEEPEST} e-mails.")
            yield from source.read_attachment(replace(inner, report=lambda _: source.report(0)))
        except UnreadableError as error:
            yield Paragraph(f"(Not read. {error})")
    yield Page(None)
