"""Telling the model what it is not shown, so that it does not make that up."""

from collections.abc import Sequence

from django.db import transaction

from chatapp.base.text import counted
from chatapp.conversations.models import Message
from chatapp.knowledge import sources
from chatapp.knowledge.models import Source

_LOST_BASE = "A knowledge base that I chose for this chat is no longer available to you."
_REMOVED_FILE = "A file that I sent with this message has been removed, so you cannot see it."
_INSTRUCTION = "If you need it to answer, say so, and do not guess what it held."
_FOUND_NOTHING = "A search of my files for this message found nothing."
_NO_GUESS = "If you are not shown the answer, say so, and do not answer from memory."
# A small model heeds this only if the question has a label, and then forgets its language.
_NO_ANSWER = (
    "A search of my files found nothing on the message below. If it is a question, do not answer "
    "from memory: tell me in {language} that the files do not say."
)
_SEARCH_DOWN = (
    "My files could not be searched just now. If you need them, say so, and do not guess."
)

UNANSWERED = "The documents probably do not state what I ask."
IN_ENGLISH = (
    "(This message is in English. Answer it in English, unless I name another language. "
    "If my documents do not state the answer, say so.)"
)
OWN_LANGUAGE = "its language"
NOT_SHOWN = "not shown."
UNREADABLE = "not shown, as no text could be read from it."
REWRITTEN = "not shown, but rewritten as asked, part by part, into a new file."


def of_search(outcome: str | None, unnamed: int) -> str:
    """`unnamed` counts the files of knowledge bases that the prompt does not name."""
    rest = f"My knowledge base has {counted(unnamed, 'more file')}, not shown." if unnamed else ""
    told = {
        "nothing": f"{_FOUND_NOTHING} {_NO_GUESS}",
        "needless": _FOUND_NOTHING,
        "down": _SEARCH_DOWN,
    }
    text = f"{rest} {told.get(outcome or '', '')}".strip()
    return text and f"({text})"


def of_language(language: str) -> str:
    """Or after English passages a small model answers one such question in three in English."""
    return f"(My question is not in English. Answer in {language}, unless I name another language.)"


def of_doubt(language: str) -> str:
    """Unless it names another language, a small model copies its English."""
    named = f" in {language}" if language not in ("", OWN_LANGUAGE) else ""
    return f"({UNANSWERED} If so, tell me{named} that they do not mention it.)"


def of_unanswered(language: str) -> str:
    """For a question on which the model has been shown nothing at all."""
    return _NO_ANSWER.format(language=language or OWN_LANGUAGE)


def for_model(message: Message | None, *, lost_base: bool) -> list[Source]:
    losses = [_LOST_BASE] if lost_base else []
    losses += [_REMOVED_FILE] if message and message.removed_files else []
    text = " ".join([*losses, _INSTRUCTION])
    return [Source(kind=sources.NOTICE, text=f"({text})")] if losses else []


@transaction.atomic
def keep(message: Message, rows: Sequence[Source]) -> None:
    """In the place of what an earlier reply to the message was told."""
    Source.objects.filter(message=message, kind=sources.NOTICE).delete()
    sources.keep(message.id, rows)
