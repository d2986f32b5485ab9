"""Guesses the encoding of text that is not Unicode and does not say what it is."""

import re

# Those that people's programs really write. With rarer ones allowed, short files are misread.
_USUAL = (
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 iso8859-2 koi8-r cp866 cp850"
    " mac-roman gb18030 big5 cp932 euc-jp cp949".split()
)
_WESTERN_ALPHABETS = [
    set(letters + "éºªµ")
    for letters in ("äöüß", "àâæçèêëîïôœùûüÿ", "áíñóúü", "áâãàçêíóôõú", "àèìòù", "æøå", "äöå")
]
_WORD = re.compile(r"[^\W\d_]+")
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7f]{4}|[A-Za-z][^\x00-\x7f\xa0\xadÀ-ÿœ’´–—…·°][a-z]|[a-ln-z][¹³¿]"
)


def guess(sample: bytes) -> str:
    """Statistics cannot place a few accents, so Western European is first tried by its rules."""
    if _is_western(sample.decode("cp1252", "replace")):
        return "cp1252"
    import chardet

    return chardet.detect(sample, include_encodings=_USUAL)["encoding"] or "cp1252"


def _is_western(text: str) -> bool:
    words = [word for word in _WORD.findall(text) if not word.isascii()]
    accents = {letter for word in words for letter in word.lower() if not letter.isascii()}
    return (
        "\ufffd" not in text
        and not _NOT_WESTERN.search(text)
        and any(accents - {"²", "³", "½"} <= alphabet for alphabet in _WESTERN_ALPHABETS)
        and all(len(word) == 1 or re.search("[A-Za-z]", word) for word in words)
    )
