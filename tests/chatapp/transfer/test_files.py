import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.base.text import storable
from chatapp.conversations.models import Message
from chatapp.transfer import limits
from chatapp.transfer.reading.json_stream import read_items
from tests.chatapp.transfer.exports import as_bytes, bring_in, chatgpt, node, shown, zipped

TEXT = json.dumps([chatgpt()], ensure_ascii=False, indent=1)
ONE = json.dumps(chatgpt())
SAVED_AS = {
    **{
        encoding: TEXT.encode(encoding)
        for encoding in ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252"]
    },
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "padded": b"\n" + TEXT.encode() + b"\n\x1a\0\0",
    "lone object": ONE.encode(),
    "wrapped": b'{"conversations": %s}' % TEXT.encode(),
    "zip": zipped({"conversations.json": TEXT.encode(), "user.json": {}, "chat.html": b"<p>"}),
    "renamed in a zip": zipped({"chats from work.json": TEXT.encode("utf-16")}),
    "zipped again on a Mac": zipped(
        {
            "export/2026/conversations.json": TEXT.encode(),
            "export/2026/shared_conversations.json": [{"id": "x"}],
            "export/2026/._conversations.json": b"\0\5\x16\7",
            "__MACOSX/export/2026/conversations.json": b"\0\5\x16\7",
        }
    ),
    "zipped on Windows": zipped({"export\\Conversations.JSON": TEXT.encode(), "user.json": {}}),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(user, form):
    report = bring_in(user, SAVED_AS[form])

    assert (report.status, report.total, report.imported) == ("complete", 1, 1)
    assert shown(user) == ["Größe of the café?", "About 40 m²."]


def test_an_export_in_a_code_page_is_read_with_a_note(user):
    text = "Совещание перенесено на пятницу."
    export = json.dumps([chatgpt(nodes={"q": node("root", "user", text)})], ensure_ascii=False)

    report = bring_in(user, export.encode("cp1251"))

    assert shown(user) == [text]
    assert "it was read as cp1251" in str(report.problems)


def test_an_export_in_several_files_or_lines(user):
    parts = {f"conversations-00{n}.json": [chatgpt(f"c{n}"), chatgpt(f"d{n}")] for n in range(3)}
    assert bring_in(user, zipped(parts)).imported == 6
    assert bring_in(user, b"\n".join(as_bytes(chatgpt(name)) for name in "xy")).imported == 2


def test_nuls_and_lone_surrogates_are_made_storable(user):
    text = "a\0b \ud83d c 😀"
    bring_in(user, [chatgpt(text, {text: node("root", "user", text)}, title=text)])

    assert shown(user) == ["ab \ufffd c 😀"]
    assert user.conversations.get().title == "ab \ufffd c 😀"


GOOD = as_bytes([chatgpt("new1"), chatgpt("new2")])
STORED = zipped({"conversations.json": GOOD}, zipfile.ZIP_STORED)


def with_password(archive):
    flags = archive.index(b"PK\1\2") + 8
    return archive[:flags] + b"\1" + archive[flags + 1 :]


DAMAGED = {
    "The file is empty": b" \n",
    "the file is cut short": GOOD[:-30],
    "ends too early": GOOD[:-1],
    "line 3, column 9": b'[\n%s,\n{"id": 1; "title": "a long way from the end"}]' % ONE.encode(),
    "line 1, column 19": '[{"id": "ééééééé"};"xéééééééééééééééééé"]'.encode(),
    "Unexpected text after the end": GOOD + b"oops",
    "nested too deeply": b"[" * 100_000,
    "too many digits": b"[%s]" % (b"1" * 5000),
    "a web page": b"<!doctype html>",
    "neither a ZIP nor": b"%PDF-1.7",
    "nothing in it is a conversation": as_bytes({"id": "user-1", "email": "a@example.org"}),
    "No conversation in the file could be read": as_bytes([chatgpt(mapping="none")]),
    "Upgrade Hearth": as_bytes({"format": "hearth", "version": 99, "conversations": []}),
    "ZIP is damaged or cut short": STORED[:-40],
    "Bad CRC": STORED.replace(b"new2", b"new3"),
    "has a password": with_password(STORED),
    "unusual compression": zipped({"conversations.json": GOOD}, zipfile.ZIP_BZIP2),
    "no conversations.json": zipped({"notes.txt": b"hello"}),
    "holds another ZIP": zipped({"inner.zip": STORED}),
    "conversations-001.json: The JSON": zipped(
        {"conversations-000.json": GOOD, "conversations-001.json": GOOD[:50]}
    ),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_names_its_cause_and_changes_nothing(user, cause):
    bring_in(user, [chatgpt()])
    before = list(Message.objects.values())

    report = bring_in(user, DAMAGED[cause])

    assert report.status == "failed"
    assert cause in report.error
    assert (user.conversations.count(), list(Message.objects.values())) == (1, before)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_FILE_BYTES", 100, "The file is larger than"),
        ("MAX_UNPACKED_BYTES", 1000, "unpack to more than"),
        ("PACKING_RATIO_FROM_BYTES", 1000, "200 times its size"),
        ("MAX_ARCHIVE_ENTRIES", 1, "holds more than 1 files"),
        ("MAX_CONVERSATION_CHARACTERS", 300_000, "One conversation is larger"),
        ("MAX_CONVERSATIONS", 1, "more than 1 conversations"),
    ],
)
def test_past_a_limit_the_file_is_refused(user, monkeypatch, limit, value, cause):
    export = [chatgpt("a"), chatgpt("b", padding="0" * 2_000_000)]
    archive = zipped({"conversations.json": export, "user.json": {}})
    monkeypatch.setattr(limits, limit, value)

    assert cause in bring_in(user, archive).error
    assert not user.conversations.exists()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@pytest.mark.parametrize(
    "value",
    [
        *("\ud83d", "a\ud83d\u00e9", "\ude00\ud83d", "\ud83d\ud83d\ude00", "\\ud83d", "\\\ud83d"),
        *(2**64, -(10**400), 1e308, pytest.param("1" * 5000, id="digits in a string")),
    ],
    ids=lambda value: ascii(value)[:24],
)
@pytest.mark.parametrize("size", [1, 5, 10_000])
def test_large_numbers_are_kept_and_half_a_surrogate_pair_takes_nothing_with_it(value, size):
    text = json.dumps([value])
    [read] = read_items(text[at : at + size] for at in range(0, len(text), size))
    assert read == (storable(value) if isinstance(value, str) else value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '[{"at": NaN, "to": -Infinity, "NaN": "NaN,]"}]',
            [{"at": None, "to": None, "NaN": "NaN,]"}],
        ),
        ('["a\tb\nc\\"\t\\\\",\n\t"d"]', ['a\tb\nc"\t\\', "d"]),
        ('[{"a": 1},\n]', [{"a": 1}]),
        ('["a\ufeff"]\ufeff["b"]', ["a\ufeff", "b"]),
    ],
)
@pytest.mark.parametrize("size", [1, 3, 10_000])
def test_the_liberties_that_real_exports_take_are_read(text, expected, size):
    assert list(read_items(text[at : at + size] for at in range(0, len(text), size))) == expected


def test_an_endless_string_is_not_read_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONVERSATION_CHARACTERS", 1000)
    chunks = iter(['["', *["words " * 10] * 100])
    with pytest.raises(limits.UnreadableError, match="is larger"):
        list(read_items(chunks))
    assert len(list(chunks)) > 80


@given(st.lists(JSON, max_size=4), st.integers(1, 9), st.sampled_from([None, 2]))
def test_json_reads_the_same_wherever_its_chunks_end(items, size, indent):
    text = json.dumps(items, indent=indent)
    assert list(read_items(text[at : at + size] for at in range(0, len(text), size))) == items


def test_a_file_cut_anywhere_is_called_cut_short():
    for length in range(1, len(ONE) + 2):
        with pytest.raises(limits.UnreadableError, match="cut short"):
            list(read_items([f"[{ONE}]"[:length]]))


def test_the_first_conversation_is_read_without_the_rest():
    chunks = iter(["[", *[ONE + ","] * 100, ONE, "]"])
    assert next(read_items(chunks)) == chatgpt()
    assert len(list(chunks)) > 90
