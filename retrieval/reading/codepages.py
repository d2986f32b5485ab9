"""Guesses the encoding of text that is not Unicode and does not say what it is."""

import re
import string

# Those that people's programs really write. With rarer ones allowed, short files are misread.
_USUAL = (
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 iso8859-2 koi8-r cp866 cp850"
    " mac-roman gb18030 big5 cp932 euc-jp cp949".split()
)
_WESTERN_ALPHABETS = [
    set(letters + "éºªµ²³½")
    for letters in ("äöüß", "àâæçèêëîïôœùûüÿ", "áíñóúü", "áâãàçêíóôõú", "àèìòù", "æøå", "äöå")
]
_CLOSE = 0.8
_WORD = re.compile(r"[^\W\d_]+")
_NOT_WESTERN = re.compile(
    r"\ufffd|[^\x00-\x7f]{4}|[A-Za-z][^\x00-\x7f\xa0\xadÀ-ÿœ’´–—…·°][a-z]|[a-ln-z][¹³¿]"
)


def guess(sample: bytes) -> str:
    """Statistics cannot place a few accents, so Western European is first tried by its rules."""
    text = sample.decode("cp1252", "replace")
    words = [word for word in _WORD.findall(text) if not word.isascii()]
    plausible = not _NOT_WESTERN.search(text) and all(
        len(word) == 1 or re.search("[A-Za-z]", word) for word in words
    )
    accents = set("".join(words).lower()) - set(string.ascii_lowercase)
    if plausible and any(accents <= alphabet for alphabet in _WESTERN_ALPHABETS):
        return "cp1252"
    import chardet

    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_USUAL)
    # A list of names from many countries fits no one language, and so scores about alike in all.
    close = [each for each in found if each["confidence"] >= _CLOSE * found[0]["confidence"]]
    if plausible and any(each["encoding"] == "Windows-1252" for each in close):
        return "cp1252"
    return found[0]["encoding"] or "cp1252"
