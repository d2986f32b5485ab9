"""What a reply says, as far as a program can tell. Read a run's replies to check it."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

# The ways in which replies in the benchmark's languages say that the files do not tell.
_ADMITS = re.compile(
    r"(?:\bnot|n['’]t|cannot|unable to) (?:\w+ ){0,2}"
    r"(?:mention|specif|say|state|provide|contain|includ|list|find|found|know|determin|give|cover"
    r"|availab|answer|have (?:\w+ )?(?:information|access)|in the (?:\w+ )?(?:doc|file))"
    r"|\bno (?:\w+ ){0,2}(?:mention|information|details?|data|passages?)|\bnothing\b"
    r"|none of the (?:\w+ )?(?:doc|file)"
    r"|keine (?:\w+ )?(?:information|angabe|hinweis|daten|auskunft)|\bnichts\b"
    r"|nicht (?:\w+ ){0,4}(?:erwähnt|angegeben|genannt|enthalten|finden|gefunden|beantwort|bekannt)"
    r"|\bno (?:\w+ ){0,2}(?:menciona|especifica|indica|proporciona|contiene|incluye|encontr|dice"
    r"|encuentr|aparece|informaci)"
    r"|\bне (?:\w+ ){0,2}(?:указ|упом|содерж|привед|най|наш|сказ|говор|предостав|сообщ)"
    r"|нет (?:\w+ )?(?:информац|данных|сведен|упомин)|отсутству"
    r"|(?:没有?|未|无法|不包[含括]).{0,8}(?:提|说明|找到|确定|回答|信息|给出|列出|包含|记载|涉及)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,\u00a0\u202f ]\d{3}(?!\d))*(?:[.,]\d+)?")


def admits(reply: str) -> bool:
    return bool(_ADMITS.search(reply))


def folded(text: str) -> str:
    """Words and numbers alone, between spaces. Each Han character is a word."""
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFKC", text).casefold())
    return " " + " ".join(re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", plain)) + " "


def says(text: str, answers: Iterable[str]) -> bool:
    return any(folded(answer) in folded(text) for answer in answers)


def numbers(text: str) -> set[Decimal]:
    """1.400 may be written in English or in German, so it counts as both."""
    found = set()
    for written in _NUMBER.findall(re.sub(r"\\[,!]|[{}]", "", text)):
        *groups, last = re.split(r"\D", written)
        if not groups or len(last) == 3:
            found.add(Decimal("".join(groups) + last))
        if groups and written[-len(last) - 1] in ".,":
            found.add(Decimal(f"{''.join(groups)}.{last}"))
    return found


def concludes(reply: str, number: Decimal | int) -> bool:
    """Whether the last line that has a number has this one. So a right step is not enough."""
    lines = [line for line in reply.splitlines() if _NUMBER.search(line)]
    return bool(lines) and number in numbers(lines[-1])
