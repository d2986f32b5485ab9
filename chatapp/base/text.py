"""Text as it crosses between browsers, Python and the database."""

from collections.abc import Iterable


def storable(text: str) -> str:
    """Drop NUL, which PostgreSQL refuses, and replace lone surrogates, which UTF-8 cannot hold."""
    encoded = text.replace("\0", "").encode("utf-16-le", "surrogatepass")
    return encoded.decode("utf-16-le", "replace")


def utf16_length(text: str) -> int:
    """What JavaScript calls the text's length. Offsets on the websocket count these units."""
    return len(text.encode("utf-16-le")) // 2


def utf16_prefix(text: str, length: int) -> str:
    """The longest run of whole characters within the first `length` UTF-16 units."""
    return text.encode("utf-16-le")[: 2 * length].decode("utf-16-le", "ignore")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))
