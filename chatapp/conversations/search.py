"""Finding a person's conversations by the words in their titles and messages."""

import re
import unicodedata
from dataclasses import dataclass
from uuid import UUID

from django.db import connection
from django.db.models import Q
from django.db.models.expressions import RawSQL

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.models import Conversation

MAX_HITS = 30
_MAX_WORDS = 16
_RECENT = 200  # conversations
_BEFORE, _AFTER = 40, 120  # characters of a snippet on each side of the match

# Thai, Lao, Myanmar, Khmer, kana and Han: no spaces, so the index cannot tell their words apart.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")

_SQLITE = """
    SELECT message_id FROM conversations_searchentry
    WHERE id IN (SELECT rowid FROM conversations_search WHERE conversations_search MATCH %s)
"""
# The query is cut into words by the index's own function, whose rules depend on the locale.
_POSTGRESQL = """
    SELECT id FROM conversations_message WHERE status NOT IN ('queued', 'streaming')
    AND conversations_words(content) @@ (
        SELECT string_agg(quote_literal(lexeme) || %s::text, ' & ')::tsquery
        FROM unnest(conversations_words(%s))
    )
"""


@dataclass(frozen=True)
class Hit:
    conversation: Conversation
    message_id: UUID | None  # None if only the title matched
    before: str
    match: str
    after: str


def search(user: User, query: str) -> list[Hit]:
    """One hit for each conversation: matching titles first, then the most recently active."""
    words = _words(query)
    terms = (words or query.split())[:_MAX_WORDS]
    if not terms:
        return []
    if words and not _UNSPACED.search(query):
        matching = _indexed(user, terms)
    else:
        matching = Q(*(("content__icontains", term) for term in terms))

    by_message = _first_matches(user, matching)
    found = list(dict.fromkeys([*_matching_titles(user, terms), *by_message]))[:MAX_HITS]
    conversations = access.conversations(user).in_bulk(found)
    messages = access.messages(user).in_bulk(
        [by_message[key] for key in found if key in by_message]
    )

    def hit(conversation: Conversation) -> Hit:
        if message := messages.get(by_message.get(conversation.id)):
            return Hit(conversation, message.id, *_snippet(message.content, terms))
        return Hit(conversation, None, *_snippet(conversation.title, terms))

    return [hit(conversations[key]) for key in found if key in conversations]


def _words(query: str) -> list[str]:
    """Runs of letters, marks and digits. Nothing in them means anything to a query language."""
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in query)
    return "".join(kept).split()


def _is_one_letter(words: list[str]) -> bool:
    """Such as "R", which is then a whole word. A Korean syllable is not: particles follow it."""
    text = "".join(words)
    return len(text) == 1 and (text.isdigit() or text.lower() != text.upper())


def _indexed(user: User, words: list[str]) -> Q:
    """Messages in which each of `words` begins a word."""
    star = "" if _is_one_letter(words) else "*"
    if connection.vendor == "sqlite":
        prefixes = " AND ".join(f'content:"{word}"{star}' for word in words)
        sql, parameters = _SQLITE, [f'owner:"{user.pk}" AND {prefixes}']
    else:
        sql, parameters = _POSTGRESQL, [star and ":*", " ".join(words)]
    return Q(id__in=RawSQL(sql, parameters))  # noqa: S611


def _first_matches(user: User, matching: Q) -> dict[UUID | None, UUID]:
    """The first matching message of each of the most recently active conversations."""
    rows = access.messages(user).filter(matching).order_by("-conversation__updated_at", "depth")
    times = access.conversations(user).order_by("-updated_at").values_list("updated_at", flat=True)
    # A common word has its hits among the recent ones, and need not be sorted in all the others.
    is_recent = Q(*(("conversation__updated_at__gt", at) for at in times[_RECENT : _RECENT + 1]))
    first: dict[UUID | None, UUID] = {}
    for part in [is_recent, ~is_recent] if is_recent else [Q()]:
        for conversation_id, key in rows.filter(part).values_list("conversation", "id").iterator():
            first.setdefault(conversation_id, key)
            if len(first) == MAX_HITS:
                return first
    return first


def _matching_titles(user: User, terms: list[str]) -> list[UUID]:
    # Compared here, because SQLite folds the case of ASCII letters only.
    wanted = [_fold(term) for term in terms]
    titles = access.conversations(user).order_by("-updated_at").values_list("id", "title")
    return [key for key, title in titles if all(map(_fold(title).__contains__, wanted))]


def _fold(text: str) -> str:
    """Lower case without accents, character for character, so that positions carry over."""
    if text.isascii():
        return text.lower()
    return "".join(_fold_character(character) for character in text)


def _fold_character(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    return (parts if all(map(unicodedata.combining, parts[1:])) else character).lower()[0]


def _snippet(text: str, terms: list[str]) -> tuple[str, str, str]:
    text = " ".join(text.split())
    folded = _fold(text)
    phrase, first = re.escape(_fold(" ".join(terms))), re.escape(_fold(terms[0]))
    whole = [rf"\b{first}\b"] if _is_one_letter(terms) else []
    searches = (re.search(each, folded) for each in (*whole, rf"\b{phrase}", rf"\b{first}", first))
    start, end = next((found.span() for found in searches if found), (0, 0))
    before = ("…" if start > _BEFORE else "") + text[max(start - _BEFORE, 0) : start]
    after = text[end : end + _AFTER] + ("…" if len(text) > end + _AFTER else "")
    return before, text[start:end], after
