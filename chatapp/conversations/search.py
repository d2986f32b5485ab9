"""Finding a person's conversations by the words in their titles and messages."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

from django.db import connection
from django.db.models import Q
from django.db.models.expressions import RawSQL

from chatapp.accounts.models import User
from chatapp.conversations import access, words
from chatapp.conversations.models import Conversation
from chatapp.conversations.pages import Page

PAGE = 30
_RECENT = 200  # conversations
_BEFORE, _AFTER = 40, 120  # characters of a snippet on each side of the match

_SQLITE = """
    SELECT message_id FROM conversations_searchentry
    WHERE id IN (SELECT rowid FROM conversations_search WHERE conversations_search MATCH %s)
"""
_POSTGRESQL = """
    SELECT id FROM conversations_message WHERE status NOT IN ('queued', 'streaming')
    AND conversations_words(content) @@ %s::tsquery
"""


@dataclass(frozen=True)
class ChatHit:
    conversation: Conversation
    message_id: UUID | None  # None if only the title matched
    before: str
    match: str
    after: str


def search(user: User, query: str, start: int = 0) -> Page[ChatHit, int]:
    """One hit for each conversation: matching titles first, then the most recently active."""
    if terms := words.runs(query):
        matching = _indexed(user, words.wanted(query))
    elif terms := query.split():  # only symbols, which the index leaves out
        matching = Q(*(("content__contains", term) for term in terms))
    else:
        return Page([], None)

    end = start + PAGE
    by_message = dict(islice(_first_matches(user, matching), end + 1))
    found = list(dict.fromkeys([*_matching_titles(user, terms), *by_message]))
    shown = found[start:end]
    conversations = access.conversations(user).in_bulk(shown)
    messages = access.messages(user).in_bulk([by_message[k] for k in shown if k in by_message])

    def hit(conversation: Conversation) -> ChatHit:
        if message := messages.get(by_message.get(conversation.id)):
            return ChatHit(conversation, message.id, *_snippet(message.content, terms))
        return ChatHit(conversation, None, *_snippet(conversation.title, terms))

    hits = [hit(conversations[key]) for key in shown if key in conversations]
    return Page(hits, end if len(found) > end else None)


def _is_one_letter(terms: list[str]) -> bool:
    """Such as "R", which is then a whole word. A Korean syllable is not: particles follow it."""
    text = "".join(terms)
    return len(text) == 1 and (text.isdigit() or text.lower() != text.upper())


def _indexed(user: User, terms: list[str]) -> Q:
    star = "" if _is_one_letter(terms) else "*"
    if connection.vendor == "sqlite":
        prefixes = " AND ".join(f'content:"{term}"{star}' for term in terms)
        sql, wanted = _SQLITE, f'owner:"{user.pk}" AND {prefixes}'
    else:
        sql, wanted = _POSTGRESQL, " & ".join(f"'{term}'{star and ':*'}" for term in terms)
    return Q(id__in=RawSQL(sql, [wanted]))  # noqa: S611


def _first_matches(user: User, matching: Q) -> Iterator[tuple[UUID | None, UUID]]:
    """Each conversation with its first matching message, the most recently active first."""
    rows = access.messages(user).filter(matching)
    rows = rows.order_by("-conversation__updated_at", "-conversation_id", "depth")
    times = access.conversations(user).order_by("-updated_at").values_list("updated_at", flat=True)
    # A common word has its hits among the recent ones, and need not be sorted in all the others.
    is_recent = Q(*(("conversation__updated_at__gt", at) for at in times[_RECENT : _RECENT + 1]))
    seen = set()
    for part in [is_recent, ~is_recent] if is_recent else [Q()]:
        for conversation_id, key in rows.filter(part).values_list("conversation", "id").iterator():
            if conversation_id not in seen:
                seen.add(conversation_id)
                yield conversation_id, key


def _matching_titles(user: User, terms: list[str]) -> list[UUID]:
    wanted = [term for term in map(words.fold, terms) if term]
    titles = access.conversations(user).order_by("-updated_at", "-id").values_list("id", "title")
    return [k for k, title in titles if wanted and all(map(words.fold(title).__contains__, wanted))]


def _snippet(text: str, terms: list[str]) -> tuple[str, str, str]:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    folded = words.fold(text)
    phrase, first = re.escape(" ".join(terms)), re.escape(terms[0])
    whole = [rf"\b{first}\b"] if _is_one_letter(terms) else []
    searches = (re.search(each, folded) for each in (*whole, rf"\b{phrase}", rf"\b{first}", first))
    start, end = next((found.span() for found in searches if found), (0, 0))
    if not text.isascii():
        start, end = _unfolded(text, start, end)
    before = ("…" if start > _BEFORE else "") + text[max(start - _BEFORE, 0) : start]
    after = text[end : end + _AFTER] + ("…" if len(text) > end + _AFTER else "")
    return before, text[start:end], after


def _unfolded(text: str, start: int, end: int) -> tuple[int, int]:
    """Where a span of the folded text lies in the text. A letter keeps its marks."""

    def folded_length(cut: int) -> int:
        return len(words.fold(text[:cut]))

    cuts = range(len(text) + 1)
    end = folded_length(bisect_left(cuts, end, key=folded_length))
    return (
        bisect_right(cuts, start, key=folded_length) - 1,
        bisect_right(cuts, end, key=folded_length) - 1,
    )
