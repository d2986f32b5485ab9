"""What a font's codes stand for, where the file says nothing or names a private code."""

import ctypes
import re
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as raw

from retrieval.reading.symbols import UNKNOWN, from_font, is_symbol_font

_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|bx\d", re.IGNORECASE)
_LARGE_SIGNS = re.compile(r"cmex|mathex|[tp]xex|mtex(?!tra)|euex", re.IGNORECASE)
_TEX_SYMBOLS = re.compile(r"CMB?SY\d|LMMathSymbols")
_TEX_SIGNS = {"0": "\u2032", "6": "\u0338", "h": "⟨", "i": "⟩", "k": "‖"}  # PDFium knows the rest
_JOURNAL_SIGNS = {
    "AdvMathSymb": str.maketrans("ðÞ¼þ½", "()=+["),
    "AdvP4C4E74": str.maketrans("ðÞ¼þ½", "()=+["),
    "AdvP4C4E51": str.maketrans(":;=", ".,/"),
    "AdvPS7DA6": str.maketrans("2,.", "\N{MINUS SIGN}<>"),
    "AdvPS7CFD": str.maketrans("£", "\N{MULTIPLICATION SIGN}"),
}
"""The fonts of a typesetter that many journals use name the wrong characters: "p , 0:01"."""
_MEANINGLESS = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\U000f0000-\U0010ffff]")
_ONE_BYTE = re.compile("[!-\xff]")
_PRIVATE = re.compile("[\uf020-\uf0ff]")
_GREEK_AS_LATIN = re.compile("[A-Za-z\uf020-\uf0ff]")
_BULLETS = {0xF0B7: "•", 0xF0A7: "▪"}  # Word's, whatever their font has been renamed to
_LIKELIER_WINGDINGS = "\uf0a7\uf0a8\uf0d8\uf0fb\uf0fc\uf0fd\uf0fe"


@dataclass(frozen=True, slots=True)
class Font:
    name: str
    is_bold: bool
    is_symbolic: bool
    has_large_signs: bool
    """TeX's sums, roots and tall brackets, whose codes are those of letters."""
    numbers_glyphs: bool
    """A font of pictures without a table of characters: a code below 256 only numbers a glyph."""

    @classmethod
    def of(cls, handle: Any) -> "Font":
        buffer = ctypes.create_string_buffer(256)
        raw.FPDFFont_GetBaseFontName(handle, buffer, len(buffer))
        name = buffer.value.decode("latin-1").partition(",")[0]
        is_bold = bool(_BOLD.search(buffer.value.decode("latin-1")))
        is_symbolic = is_symbol_font(name)
        numbers_glyphs = is_symbolic and "symbol" not in name.lower() and _lacks_cmap(handle)
        return cls(name, is_bold, is_symbolic, bool(_LARGE_SIGNS.search(name)), numbers_glyphs)

    def guess(self, code: str) -> str:
        """For a code without a mapping."""
        if self.is_symbolic and code <= "\xff" and not self.numbers_glyphs:
            return chr(0xF000 + ord(code))
        return _TEX_SIGNS.get(code, UNKNOWN) if _TEX_SYMBOLS.search(self.name) else UNKNOWN

    def spell(self, text: str) -> str:
        if signs := _JOURNAL_SIGNS.get(self.name.rpartition("+")[2]):
            text = text.translate(signs)
        elif self.is_symbolic and "symbol" in self.name.lower():
            # Its other signs have mostly been put into Unicode already.
            text = _GREEK_AS_LATIN.sub(lambda code: from_font(self.name, code[0]), text)
        elif self.is_symbolic:
            if self.numbers_glyphs:
                text = _ONE_BYTE.sub(UNKNOWN, text)
            text = "".join(c if c == "•" else from_font(self.name, c) for c in text)
        elif text.isascii() and text.isprintable():
            return text
        elif "OpenSymbol" in self.name:
            text = _PRIVATE.sub(_substituted, text)
        return _MEANINGLESS.sub(UNKNOWN, text.translate(_BULLETS))


def _lacks_cmap(handle: Any) -> bool:
    """Whether it is TrueType, and has no such table in its directory."""
    size = ctypes.c_size_t()
    raw.FPDFFont_GetFontData(handle, None, 0, size)
    data = (ctypes.c_uint8 * size.value)()
    raw.FPDFFont_GetFontData(handle, data, size.value, size)
    directory = bytes(data[: 12 + 16 * int.from_bytes(data[4:6])])
    tables = {directory[at : at + 4] for at in range(12, len(directory), 16)}
    return b"glyf" in tables and b"cmap" not in tables


def _substituted(code: re.Match[str]) -> str:
    """LibreOffice draws both fonts with its own, and keeps their codes."""
    return from_font("Wingdings" if code[0] in _LIKELIER_WINGDINGS else "Symbol", code[0])


def are_letters(codes: str) -> bool:
    """Whether codes without a mapping are ASCII, as they are in old bitmap fonts."""
    letters = len(re.findall("[a-z]", codes))
    return letters > 0.6 * len(codes) and 0.3 < len(re.findall("[aeiou]", codes)) / letters < 0.5
