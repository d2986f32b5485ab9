"""Which messages a smaller model may take. In doubt, none."""

import re

_MAX_WORDS = 12
_PLAIN = re.compile(r"[a-z][a-z ,'’-]*[.!?]*")  # one sentence, with no figures, code or links
_EASY_START = re.compile(
    r"(hi|hello|hey|thanks|thank you|good (morning|afternoon|evening)|how are you"
    r"|(what|who|when|where)( is| are| was| were|'s|’s)|what does \S+ mean|define)\b"
)
_DEMANDING = re.compile(
    r"\b(why|best|better|should|difference|versus|vs|wrong|safe|dose|legal|steps?|way|if"
    r"|explain|compare|prove|proof|write|draft|translate|summari[sz]e|solve|help|can you)\b"
)


def is_easy(message: str) -> bool:
    """A greeting, or one short English question that asks for a fact."""
    text = message.strip().lower()
    return bool(
        len(text) <= 10 * _MAX_WORDS
        and len(text.split()) <= _MAX_WORDS
        and _PLAIN.fullmatch(text)
        and _EASY_START.match(text)
        and not _DEMANDING.search(text)
    )
