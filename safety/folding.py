"""Undoes disguises: invisible characters, accents, styled letters and look-alikes."""

import re
import unicodedata
from functools import lru_cache

# Each pair is a letter of another script, then the Latin letter that it passes for.
_PAIRS = (
    "АA ВB ЕE КK МM НH ОO РP СC ТT УY ХX ЅS ІI ЈJ ԚQ ԜW ҮY ӀI "
    "аa еe кk оo рp сc уy хx ѕs іi јj ԁd ԛq ԝw һh үy ӏl ѵv "
    "ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΥY ΧX αa εe ιi κk νv οo ρp τt υu χx ϳj "
    "օo սu ոn հh ցg ՕO ՍU ᎪA ᏴB ᏟC ᎠD ᎬE ᎻH ᎫJ ᏦK ᏞL ᎷM ᏢP ᏚS ᎢT ᏙV ᎳW "
    "ᴀa ʙb ᴄc ᴅd ᴇe ꜰf ɢg ʜh ɪi ᴊj ᴋk ʟl ᴍm ɴn ᴏo ᴘp ʀr ꜱs ᴛt ᴜu ᴠv ᴡw ʏy ᴢz "
    "ɑa ɡg ıi ɩi ȷj łl ŁL øo ØO đd ĐD ħh"
)
_LOOK_ALIKES = {pair[0]: pair[1] for pair in _PAIRS.split()}
_PUNCTUATION = str.maketrans("‘’ʼ“”‐‑‒–−", "'''\"\"-----")
# Blank, although Unicode files them as letters, marks or symbols.
_BLANK = re.compile(
    "[\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Marks that any script may carry. The vowel signs of Indic scripts and Thai are not among them.
_ACCENTS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
# Tags are an invisible copy of ASCII, which people cannot see and language models can read.
_TAGS = range(0xE0020, 0xE007F)
_ENCLOSED_ALPHABETS = (0x1F150, 0x1F170, 0x1F1E6)
_PLAIN = re.compile(r"[\t\n\r -~]*")
_WORD = re.compile(r"[^\W\d_]+")


def is_plain(text: str) -> bool:
    """Whether folding has nothing to do."""
    return _PLAIN.fullmatch(text) is not None


@lru_cache(maxsize=1 << 14)
def _unstyled(character: str) -> str:
    code = ord(character)
    if code in _TAGS:
        return chr(code - 0xE0000)
    for first in _ENCLOSED_ALPHABETS:
        if first <= code < first + 26:
            return chr(ord("A") + code - first)
    if character.isspace():
        return character if character in "\t\n\r" else " "
    if unicodedata.category(character) in {"Cc", "Cf", "Cs"} or _BLANK.match(character):
        return ""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", character)).translate(_PUNCTUATION)


@lru_cache(maxsize=1 << 14)
def fold_character(character: str) -> str:
    """Takes no account of neighbours, so a stream folds as the whole text does. Keeps case."""
    return "".join(_LOOK_ALIKES.get(part, part) for part in _unstyled(character))


def fold(text: str) -> str:
    return text if is_plain(text) else "".join(map(fold_character, text))


def compact(text: str) -> tuple[str, list[int]]:
    """The text without anything that only takes up room, and where each character came from.

    A run of white space becomes one space, or a line break unless the sentence goes on after it.
    """
    kept: list[str] = []
    origins: list[int] = []
    gap = ""
    for index, character in enumerate(text):
        for part in _unstyled(character):
            if part.isspace():
                gap = "\n" if "\n" in (gap, part) else " "
                continue
            if gap:
                kept.append(" " if part.islower() else gap)
                origins.append(index - 1)
                gap = ""
            kept.append(part)
            origins.append(index)
    return "".join(kept), origins


def readable(text: str) -> str:
    """The text for a model: as `fold`, but words that are really Greek or Russian stay so."""
    if not is_plain(text):
        text = unicodedata.normalize("NFC", "".join(map(_unstyled, text)))
        foreign = sum(not fold(word).isascii() for word in _WORD.findall(text))
        mostly_latin = 2 * foreign < len(text.split())

        def unmask(word: re.Match[str]) -> str:
            folded = fold(word[0])
            return folded if mostly_latin and folded.isascii() else word[0]

        text = _WORD.sub(unmask, text)
    return " ".join(text.split())


def legible(text: str) -> str:
    """As `readable`, but a text with no disguise keeps the accents of its language."""
    plain, kept = readable(text), " ".join(unicodedata.normalize("NFC", text).split())
    if len(plain) != len(kept):
        return plain
    changed = [(was, now) for was, now in zip(kept, plain, strict=True) if was != now]
    is_spelling = all(
        unicodedata.normalize("NFD", was)[0] == now or unicodedata.category(was).startswith("P")
        for was, now in changed
    )
    return kept if is_spelling and 3 * len(changed) <= len(kept) else plain
