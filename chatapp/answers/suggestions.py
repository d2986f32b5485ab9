"""Frequent questions, found without showing an admin anyone's chat.

A wording is shown only if several people each typed it, so it is nobody's own. Who asked, and
what they were told, is never shown.
"""

import unicodedata
from collections import defaultdict
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Length
from django.utils import timezone

from chatapp.answers.models import CacheSettings, Dismissal, PublishedQuestion, Suggestion
from chatapp.answers.scopes import digest
from chatapp.conversations.models import Message, Role, Status
from retrieval import matching
from safety import Action, Category, Moderator, Rule, Rules

_PERIOD = timedelta(days=30)
_READ = 20_000
_SHOWN = 50
_LONGEST = 300
_FEWEST_WORDS = 3  # fewer are a greeting
_PRIVATE = Rules(dict.fromkeys((Category.SECRETS, Category.PERSONAL_DATA), Rule(Action.FLAG)))


def refresh() -> None:
    fewest = CacheSettings.current().suggest_from
    found = _frequent(fewest) if fewest else {}
    with transaction.atomic():
        Suggestion.objects.exclude(example__in=found).delete()
        for example in Message.objects.filter(id__in=found).values_list("id", flat=True):
            Suggestion.objects.update_or_create(
                example_id=example, defaults={"people": found[example]}
            )


def publish(suggestion: Suggestion) -> None:
    PublishedQuestion.objects.create(question=suggestion.example.content.strip())
    suggestion.delete()


def dismiss(suggestion: Suggestion) -> None:
    Dismissal.objects.get_or_create(digest=_dismissal(suggestion.example.content))
    suggestion.delete()


def _frequent(fewest: int) -> dict[UUID, int]:
    """For each frequent wording, its oldest message and how many people typed it."""
    askers: dict[str, set[int]] = defaultdict(set)
    examples: dict[str, tuple[UUID, str]] = {}
    for message_id, content, owner in _openings():
        askers[wording := matching.plain(content)].add(owner)
        examples[wording] = (message_id, content)

    known = list(PublishedQuestion.objects.values_list("question", flat=True))
    dismissed = set(Dismissal.objects.values_list("digest", flat=True))
    found: dict[UUID, int] = {}
    for wording in sorted(askers, key=lambda each: -len(askers[each])):
        if len(askers[wording]) < fewest or len(found) == _SHOWN:
            break
        message_id, content = examples[wording]
        if _dismissal(content) not in dismissed and _is_fit(content) and _is_new(content, known):
            found[message_id] = len(askers[wording])
    return found


def _openings() -> list[tuple[UUID, str, int]]:
    """First messages, newest first, that were typed here and that moderation passed untouched."""
    messages = Message.objects.alias(length=Length("content")).filter(
        conversation__updated_at__gt=timezone.now() - _PERIOD,
        conversation__source_id="",
        conversation__owner__is_placeholder=False,
        conversation__owner__is_staff=False,  # or an admin's own accounts would count
        depth=0,
        role=Role.USER,
        status=Status.COMPLETE,
        moderation__isnull=True,
        cases__isnull=True,
        unchecked__isnull=True,
        length__lte=_LONGEST,
    )
    rows = messages.order_by("-created_at").values_list("id", "content", "conversation__owner")
    return list(rows[:_READ])


def _dismissal(content: str) -> str:
    """These digests are stored, so they must not change with the rules for matching."""
    text = unicodedata.normalize("NFC", content).strip().replace("’", "'")
    text = text if "\n" in text else " ".join(text.split())
    return digest(text.removesuffix("?").removesuffix(".").rstrip().casefold())


def _is_fit(content: str) -> bool:
    is_greeting = content.isascii() and len(content.split()) < _FEWEST_WORDS
    return not is_greeting and not Moderator(None).check_message(content, _PRIVATE).flagged


def _is_new(content: str, known: list[str]) -> bool:
    """A rewording is suggested too: unless it is published, it may get only a draft."""
    return not any(matching.is_same_text(content, other) for other in known)
