import base64
import struct
from email.message import EmailMessage

import compressed_rtf
import pytest

from retrieval.reading import UnreadableError
from retrieval.reading.formats.ole.storage import as_file
from retrieval.reading.omissions import Omitted

HEAD = "From: a@example.org\nTo: b@example.org\nSubject: Keys\nMIME-Version: 1.0\n"
SUBJECT, PLAIN, RTF, HTML, NAME, DATA = 0x37, 0x1000, 0x1009, 0x1013, 0x3707, 0x3701


def multipart(kind, *parts):
    listed = "".join(f"--b\nContent-Type: {part}\n" for part in parts)
    return f"{HEAD}Content-Type: multipart/{kind}; boundary=b\n\n{listed}--b--\n"


def item(properties, header=32, folders=(), codec=None):
    """The streams of an Outlook item, or with a `header` of 8 of a recipient or an attachment."""
    tree, table = dict(folders), bytes(header)
    for key, value in properties.items():
        name = f"__substg1.0_{key:04X}"
        if isinstance(value, int):
            table += struct.pack("<HH4xQ", 3, key, value)
        elif isinstance(value, str):
            tree[name + ("001E" if codec else "001F")] = value.encode(codec or "utf-16-le")
        else:
            tree[name + ("0102" if isinstance(value, bytes) else "000D")] = value
    return tree | {"__properties_version1.0": table}


def msg(properties, *attachments, **options):
    folders = {f"__attach_version1.0_#{n:08X}": item(each, 8) for n, each in enumerate(attachments)}
    return as_file(item(properties, folders=folders, **options))


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig"])
@pytest.mark.parametrize(
    "body",
    [
        "Content-Type: text/plain; charset=iso-8859-1\n\nSchlüssel",
        "Content-Transfer-Encoding: base64\n\nU2NobMO8c3NlbA==",
    ],
    ids=["as typed", "encoded"],
)
def test_mail_that_an_editor_saved_as_unicode_is_still_mail(text_of, codec, body):
    assert text_of((HEAD + body).encode(codec)).endswith("To: b@example.org\n\nSchlüssel")


def test_the_version_that_keeps_the_meaning_is_preferred(text_of):
    plain, page = "text/plain\n\n" + "3060 m2 " * 50, "text/html\n\n<s>30</s>60 m<sup>2</sup>"
    assert text_of(multipart("alternative", plain, page)).endswith("org\n\n~~30~~60 m²")


def test_the_plain_version_stands_in_for_an_empty_page(text_of):
    mail = multipart("alternative", "text/plain\n\nAt noon", "text/html\n\n<p></p>")
    assert text_of(mail).endswith("At noon")


def test_an_invitation_keeps_its_time(text_of):
    mail = multipart("alternative", "text/plain\n\nCome", "text/calendar\n\nDTSTART:20240102T0900")
    assert "Come" in text_of(mail)
    assert "20240102T0900" in text_of(mail)


def test_each_part_that_cannot_be_read_is_counted_and_the_rest_is_read(text_of, omissions):
    parts = "application/ms-tnef\n\n\1\2\3", "application/pkcs7-mime\n\nx"
    assert "Hello" in text_of(multipart("mixed", *parts, "text/plain\n\nHello"))
    assert +omissions == {Omitted.ATTACHMENT: 2}


def test_a_signature_is_no_omission(text_of, omissions):
    mail = multipart("signed", "text/plain\n\nHello", "application/pkcs7-signature; name=s\n\n\1")
    assert text_of(mail).endswith("Hello")
    assert not +omissions


def test_a_picture_in_the_body_is_counted_once(text_of, omissions):
    page, picture = "text/html\n\nSee <img src='cid:p'>", "image/png\nContent-ID: <p>\n\nx"
    assert text_of(multipart("related", page, picture)).endswith("See")
    assert +omissions == {Omitted.PICTURE: 1}


def test_an_encrypted_message_does_not_keep_a_mailbox_from_being_read(text_of, omissions):
    line = "From a@b Mon Jan  1 10:00:00 2024\n"
    assert text_of(f"{line}{multipart('encrypted')}{line}{HEAD}\nHello").endswith("Hello")
    assert +omissions == {Omitted.ATTACHMENT: 1}


def test_a_report_on_delivery_gives_its_cause(text_of):
    report = "message/delivery-status\n\nReporting-MTA: dns; a\n\nStatus: 5.1.1\n"
    assert "Status: 5.1.1" in text_of(multipart("report", report))


def test_a_forwarded_message_is_read_though_it_is_encoded(text_of):
    inner = base64.b64encode(f"{HEAD}\nHello".encode()).decode()
    part = f"message/rfc822\nContent-Transfer-Encoding: base64\n\n{inner}"
    assert text_of(multipart("mixed", part)).endswith("Hello")


def test_a_message_that_lies_too_deep_is_counted(text_of, omissions):
    mail = f"{HEAD}Content-Type: message/rfc822\n\n" * 6 + f"{HEAD}\nHello"
    assert "Hello" not in text_of(mail)
    assert +omissions == {Omitted.ATTACHMENT: 1}


def test_a_figure_that_flowed_text_cut_in_two_is_joined(text_of):
    mail = f"{HEAD}Content-Type: text/plain; format=flowed; delsp=yes\n\nPay  \n12 \n00"
    assert text_of(mail).endswith("Pay 1200")


def test_an_outlook_message_names_its_people_and_its_date(text_of):
    people = {
        "__recip_version1.0_#0": item({0xC15: 1, 0x3001: "Bo", 0x39FE: "b@example.org"}, 8),
        "__recip_version1.0_#1": item({0xC15: 2, 0x3001: "Cy", 0x3003: "/O=FIRM/CN=CY"}, 8),
    }
    own = {SUBJECT: "Größe", 0xC1A: "Zoë", 0x39: 133485408000000000, PLAIN: "Hello"}
    assert text_of(as_file(item(own, folders=people))) == (
        "Größe\n\nFrom: Zoë\nTo: Bo <b@example.org>\nCc: Cy\n"
        "Date: Mon, 01 Jan 2024 00:00:00 +0000\n\nHello"
    )


def test_a_meeting_gives_its_place(text_of):
    names = {"__nameid_version1.0": {"__substg1.0_00030102": struct.pack("<IHH", 0x8208, 6, 2)}}
    assert "Location: Room 4" in text_of(as_file(item({0x8002: "Room 4"}, folders=names)))


@pytest.mark.parametrize(
    "body",
    [
        {HTML: "<s>30</s>60 м<sup>2</sup>".encode("koi8-r"), 0x3FDE: 20866},
        {RTF: compressed_rtf.compress(rb"{\rtf1\ansicpg1251 {\strike 30}60 \'ec{\super 2}}")},
        {
            RTF: compressed_rtf.compress(
                rb"{\rtf1\ansicpg1251\fromhtml1{\*\htmltag <s>}30{\*\htmltag </s>}\htmlrtf no"
                rb"\htmlrtf0 6\u48? \'ec{\*\htmltag <sup>}2{\*\htmltag </sup><p hidden>}no}"
            )
        },
    ],
    ids=["HTML", "RTF", "HTML in RTF"],
)
def test_outlook_s_formatted_body_is_preferred(text_of, body):
    assert text_of(msg({SUBJECT: "Area", PLAIN: "3060 м2"} | body)) == "Area\n\n~~30~~60 м²"


def test_the_plain_body_stands_in_for_a_damaged_one(text_of, omissions):
    assert text_of(msg({PLAIN: "Hello", RTF: b"cut"})).endswith("Hello")
    assert +omissions == {Omitted.DAMAGED: 1}


@pytest.mark.parametrize("declared", [{0x3FFD: 1251}, {0x3FDE: 1251}, {0x3FDE: 65001}, {}])
def test_an_old_outlook_message_is_read_in_its_code_page(text_of, declared):
    own = {SUBJECT: "Да", PLAIN: "Ключи лежат на стойке у входа, заберите их завтра."}
    assert text_of(msg(own | declared, codec="cp1251")) == f"Да\n\n{own[PLAIN]}"


def test_outlook_s_attachments_and_attached_messages_are_read_or_counted(blocks_of, omissions):
    inner = item({SUBJECT: "Earlier", PLAIN: "At noon"}, 24)
    files = {NAME: "a.txt", DATA: b"Code 4711"}, {DATA: inner}, {NAME: "only a link.pdf"}
    found = {block.text: block.heading for block in blocks_of(msg({SUBJECT: "Keys"}, *files))}
    assert found["Code 4711"] == "Keys > Attachment: a.txt"
    assert found["At noon"] == "Keys > Attached message > Earlier"
    assert +omissions == {Omitted.ATTACHMENT: 1}


def test_a_signed_outlook_message_is_read_and_an_encrypted_one_is_refused(text_of):
    body = EmailMessage()
    body.set_content("Hello")
    signed = {0x370E: "multipart/signed", DATA: body.as_bytes()}
    assert text_of(msg({0x1A: "IPM.Note.SMIME.MultipartSigned"}, signed)).endswith("Hello")
    with pytest.raises(UnreadableError, match="encrypted"):
        text_of(msg({0x1A: "IPM.Note.SMIME"}, {DATA: b"\x30\x80"}))
