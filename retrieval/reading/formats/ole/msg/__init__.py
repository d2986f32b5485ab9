"""Outlook's messages, and its meetings, tasks and contacts. They read as other e-mail does."""

import io
from collections.abc import Iterator
from functools import partial

import compressed_rtf

from retrieval.reading.encodings import decode
from retrieval.reading.formats import html, mail
from retrieval.reading.formats.drawings.objects import read_object
from retrieval.reading.formats.ole.msg.encapsulation import html_in
from retrieval.reading.formats.ole.msg.properties import (
    OF_ATTACHED_ITEM,
    OF_FILE,
    PROPERTIES,
    Properties,
)
from retrieval.reading.formats.ole.storage import Storage, as_file
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Part, Source

_CLASS, _SUBJECT, _SENT, _RECEIVED = 0x001A, 0x0037, 0x0039, 0x0E06
_PLAIN, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_NAME, _RECIPIENT_KIND = 0x3001, 0x0C15
_DATA, _SHORT_FILE_NAME, _FILE_NAME = 0x3701, 0x3704, 0x3707
_MEDIA_TYPE, _CONTENT_ID, _CONTENT_LOCATION = 0x370E, 0x3712, 0x3713
_ATTACHED_FOLDER = "__substg1.0_3701000D"
# A person's name, and then the places where the address may be.
_AUTHOR, _SENDER = (0x0042, 0x5D02, 0x0065), (0x0C1A, 0x5D01, 0x0C1F)
_RECIPIENT = (_NAME, 0x39FE, 0x3003)
_LISTS = {"To": (1, 0x0E04), "Cc": (2, 0x0E03), "Bcc": (3, 0x0E02)}  # the kind, and the names alone
_DETAILS = {
    "Report": 0x1001, "Company": 0x3A16, "Department": 0x3A18, "Job title": 0x3A17,
    "Office": 0x3A19, "Work phone": 0x3A08, "Home phone": 0x3A09, "Mobile phone": 0x3A1C,
    "Other phone": 0x3A1F, "Fax": 0x3A24, "Web page": 0x3A51,
}  # fmt: skip
_NAMED_DETAILS = {
    "Location": 0x8208, "Repeats": 0x8232, "E-mail": 0x8083, "Second e-mail": 0x8093,
    "Third e-mail": 0x80A3, "Work address": 0x801B, "Home address": 0x801A,
    "Other address": 0x801C,
}  # fmt: skip
_NAMED_MOMENTS = {"Start": 0x820D, "End": 0x820E, "Task starts": 0x8104, "Task due": 0x8105}


def read(source: Source, storage: Storage) -> Iterator[Part]:
    return _item(Properties(storage, OF_FILE), source)


def _item(item: Properties, source: Source) -> Iterator[Part]:
    yield from mail.opening(item.text(_SUBJECT), _fields(item), source)
    attachments = list(item.parts("__attach_"))
    if ".SMIME" in item.text(_CLASS).upper() and len(attachments) == 1:  # it holds the whole body
        if not attachments[0].text(_MEDIA_TYPE).lower().startswith("multipart/signed"):
            raise mail.encrypted()
        yield from mail.mime_body(attachments[0].binary(_DATA), source)
        return
    page, parts = _formatted_body(item, source)
    yield from parts if mail.has_text(parts) else mail.plain_body(item.text(_PLAIN))
    yield END_OF_TABLE
    shown = mail.pictures_in(page)
    for each in attachments:
        if shown.isdisjoint(map(each.text, (_CONTENT_ID, _CONTENT_LOCATION))):
            yield from _attachment(each, source)
        source.report(0)


def _fields(item: Properties) -> dict[str, str]:
    fields = {"From": _person(item, *_AUTHOR) or _person(item, *_SENDER)}
    recipients = list(item.parts("__recip_"))
    for label, (kind, names) in _LISTS.items():
        listed = (each for each in recipients if each.number(_RECIPIENT_KIND) & 0xF == kind)
        fields[label] = ", ".join(_person(each, *_RECIPIENT) for each in listed) or item.text(names)
    fields["Date"] = item.moment(_SENT) or item.moment(_RECEIVED)
    fields |= {label: item.moment(item.named.get(n, 0)) for label, n in _NAMED_MOMENTS.items()}
    fields |= {label: item.text(item.named.get(n, 0)) for label, n in _NAMED_DETAILS.items()}
    return fields | {label: item.text(key) for label, key in _DETAILS.items()}


def _person(owner: Properties, name_key: int, *address_keys: int) -> str:
    """Exchange's own addresses, which have no @, mean nothing to a reader."""
    name = owner.text(name_key).strip("'")
    address = next((each for each in map(owner.text, address_keys) if "@" in each), "")
    return f"{name} <{address}>" if name and address and address not in name else name or address


def _formatted_body(item: Properties, source: Source) -> tuple[str, list[Part]]:
    """Its HTML, if it has any, and its parts. The plain body has lost what formatting meant."""
    stored = item.binary(_HTML)
    page = item.text(_HTML) or decode(
        stored, item.internet_encoding() or html.declared_encoding(stored[:4096])
    )
    if not page and (rtf := _rtf(item, source)):
        opening = rtf.partition(b"{\\fonttbl")[0][:1024]
        if b"\\fromhtml" in opening:
            page = html_in(rtf, source)
        elif b"\\fromtext" not in opening or not item.text(_PLAIN):
            return "", list(mail.or_counted(mail.read_file("body.rtf", rtf, source), source))
    return page, list(mail.html_body(page, source))


def _rtf(item: Properties, source: Source) -> bytes:
    if not (stored := item.binary(_RTF)):
        return b""
    try:
        return bytes(compressed_rtf.decompress(stored)).rstrip(b"\0")
    except MemoryError:
        raise
    except Exception:  # noqa: BLE001 (it raises nothing more specific)
        source.omit(Omitted.DAMAGED)
        return b""


def _attachment(attached: Properties, source: Source) -> Iterator[Part]:
    name = attached.text(_FILE_NAME) or attached.text(_SHORT_FILE_NAME) or attached.text(_NAME)
    folder = attached.storage.folder(_ATTACHED_FOLDER)
    if folder and PROPERTIES in folder:
        inner = Properties(folder, OF_ATTACHED_ITEM, attached)
        yield from mail.attached_message(partial(_item, inner), source)
    elif folder:
        yield from read_object(source, io.BytesIO(as_file(folder)), name)
    else:
        if not (content := attached.binary(_DATA)):  # only a link to a file
            source.omit(Omitted.ATTACHMENT)
        yield from mail.attachment(name, content, source)
