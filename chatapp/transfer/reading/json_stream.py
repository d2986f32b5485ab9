"""Reads a JSON document one conversation at a time, however large the document is."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import ijson

from chatapp.transfer import limits
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import FORMAT

_YAJL = ijson.get_backend("yajl2_c")
_LONG_LISTS = ("conversations", "chats", "file_contents")
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DEEPEST = 500
_LONE_SURROGATE = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]\w\w))")
_MANY_DIGITS = re.compile(r"([0-9](?<![0-9].)[0-9]{4000})([0-9])")
_UNFINISHED = "\\u0123456789abcdefABCDEF" + "NInity-, \t\r\n"  # what a piece must not end with
_CONTROL = re.compile(r"[\x01-\x1f]")
_NOT_A_NUMBER = re.compile(r"NaN|-?Infinity")
_IGNORED = re.compile(r"\ufeff|,(?=\s*[\]}])")


@dataclass(frozen=True)
class Header:
    """The other fields of an object that holds the list of conversations."""

    fields: dict[str, object]


def read_items(text: Iterable[str], *, any_size: bool = False) -> Iterator[object]:
    """Yields each conversation of a list, a wrapped list, a lone object or JSON Lines.

    A wrapped list is followed by its `Header`. With `any_size`, a conversation that Hearth wrote
    has no limit, since a chat has none.
    """
    stream = _Stream(text, any_size=any_size)
    for event, _ in stream.events:
        if event == "start_array":
            yield from stream.elements()
        elif event == "start_map":
            yield from stream.members()
        else:
            raise UnreadableError("The JSON is damaged: Unexpected text after the end.")


class _Stream:
    def __init__(self, text: Iterable[str], *, any_size: bool) -> None:
        self.events = self._parse(text)
        self._any_size = any_size
        self._is_own = False  # Hearth wrote it
        self._in_string = False  # where the last piece ended
        self._depth = 0
        self._held = 0  # about the characters of the values that are being built
        self._unfinished = 0  # characters since the last event
        self._line = self._column = 1

    def members(self) -> Iterator[object]:
        fields: dict[str, object] = {}
        wraps_a_list = False
        while (name := next(self.events)[1]) is not None:
            event, value = next(self.events)
            if name in _LONG_LISTS and event == "start_array":
                wraps_a_list, self._is_own = True, fields.get("format") == FORMAT
                yield from self.elements()
            else:
                self._held += len(name)
                fields[name] = self._build(event, value)
        self._held = 0
        yield Header(fields) if wraps_a_list else fields

    def elements(self) -> Iterator[object]:
        held = self._held
        while (first := next(self.events))[0] != "end_array":
            yield self._build(*first)
            self._held = held

    def _build(self, event: str, value: object) -> object:
        builder = ijson.ObjectBuilder()
        while True:
            # ijson's own `use_float` refuses whole numbers beyond 64 bits.
            builder.event(event, float(value) if isinstance(value, Decimal) else value)
            self._held += len(value) + 3 if isinstance(value, str) else 2
            self._check_size(self._held)
            if not builder.containers:
                return builder.value
            event, value = next(self.events)

    def _check_size(self, characters: int) -> None:
        limit = limits.MAX_CONVERSATION_CHARACTERS
        if characters > limit and not (self._is_own and self._any_size):
            advice = " An admin can import this export with `hearth import`." * self._is_own
            raise UnreadableError(
                f"One conversation is larger than {limit >> 20} MB, which is the limit.{advice}"
            )

    def _parse(self, text: Iterable[str]) -> Iterator[tuple[str, Any]]:
        parsed = ijson.sendable_list()
        parser = _YAJL.basic_parse_coro(parsed, multiple_values=True)
        for piece in self._pieces(text):
            try:
                parser.send(piece)
            except (ijson.JSONError, InvalidOperation) as error:
                yield from self._take(parsed)
                raise self._damage(error, piece) from None
            yield from self._take(parsed)
            self._move_past(piece)
        try:
            parser.close()
        except (ijson.JSONError, InvalidOperation):
            raise UnreadableError(
                f"The JSON ends too early, at line {self._line}, column {self._column}: the file "
                "is cut short. Download the export again."
            ) from None
        yield from self._take(parsed)

    def _pieces(self, text: Iterable[str]) -> Iterator[bytes]:
        """None is empty, or ends within an escape, a run of digits or NaN, or after a comma."""
        rest = opening = ""
        for chunk in text:
            # Padding with NULs and DOS's end mark count as space.
            rest += chunk.replace("\0", " ").replace("\x1a", " ")
            opening = opening or _check_opening(rest.lstrip()[:1])
            self._unfinished += len(chunk)
            self._check_size(self._unfinished - len(chunk))
            # YAJL reads an unfinished string again with each piece, so pieces grow with it.
            if 2 * len(rest) >= self._unfinished and chunk.rstrip(_UNFINISHED):
                piece = rest.rstrip(_UNFINISHED)
                rest = rest[len(piece) :]
                yield _safe_for_yajl(self._strict(piece))
        if not opening:
            raise UnreadableError("The file is empty.")
        if rest:
            yield _safe_for_yajl(self._strict(rest))

    def _strict(self, piece: str) -> str:
        """Real exports hold NaN, raw control characters, a comma too many, or the byte order mark
        of a joined file. The piece has no NUL, which therefore marks places here."""
        parts = piece.replace("\\\\", "\0a").replace('\\"', "\0b").split('"')
        inside, outside = slice(not self._in_string, None, 2), slice(self._in_string, None, 2)
        self._in_string ^= len(parts) % 2 == 0
        if strings := parts[inside]:
            parts[inside] = _CONTROL.sub(
                lambda found: f"\\u{ord(found[0]):04x}", "\0c".join(strings)
            ).split("\0c")
        if others := parts[outside]:
            parts[outside] = _IGNORED.sub(" ", _NOT_A_NUMBER.sub("null", "\0c".join(others))).split(
                "\0c"
            )
        return '"'.join(parts).replace("\0b", '\\"').replace("\0a", "\\\\")

    def _take(self, parsed: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        for event in parsed:
            self._unfinished = 0
            self._depth += _DEPTH_CHANGES.get(event[0], 0)
            if self._depth > _DEEPEST:
                raise UnreadableError("The JSON is damaged: Values nested too deeply.")
            yield event
        parsed.clear()

    def _move_past(self, piece: bytes) -> None:
        _, broken, last = piece.rpartition(b"\n")
        self._line += piece.count(b"\n")
        self._column = (1 if broken else self._column) + len(last.decode(errors="ignore"))

    def _damage(self, error: Exception, piece: bytes) -> UnreadableError:
        if isinstance(error, InvalidOperation):
            return UnreadableError("The JSON is damaged: A number with too many digits.")
        # YAJL gives no position. Its second line quotes the text, with the fault as byte 40.
        message = error.args[0].encode() if isinstance(error.args[0], str) else error.args[0]
        problem, quoted, *_ = message.split(b"\n")
        flat = piece.replace(b"\n", b" ").replace(b"\r", b" ")
        read = piece[: max(flat.find(quoted.lstrip()) + len(quoted[:40].lstrip()) - 1, 0)]
        self._move_past(read)
        cause = problem.decode().partition(": ")[2].rstrip(".")
        if not self._depth:
            cause = "Unexpected text after the end"
        elif read[-4000:-1].isdigit() and len(read) > 4000:
            cause = "A number with too many digits"
        place = f"line {self._line}, column {self._column}"
        return UnreadableError(f"The JSON is damaged at {place}: {cause}.")


def _check_opening(character: str) -> str:
    if character == "<":
        raise UnreadableError(
            "This is a web page, not an export. Choose the ZIP, or conversations.json inside it."
        )
    if character not in "[{":
        raise UnreadableError("This is neither a ZIP nor a JSON export of conversations.")
    return character


def _safe_for_yajl(text: str) -> bytes:
    """YAJL garbles half a surrogate pair, and ijson crashes on a number of over 4,300 digits.

    An escaped digit is the same digit in a string, and an error in a number.
    """
    text = _LONE_SURROGATE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    return _MANY_DIGITS.sub(r"\1\\u003\2", text).encode()
