"""Lists and search, in the chat and in the admin panel, with many people and messages."""

import random
import time
from collections.abc import Iterator
from datetime import timedelta
from statistics import median
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from benchmarks.load import texts
from benchmarks.load.installation import Person, people, running
from benchmarks.load.options import Options
from chatapp.conversations.models import Conversation, Feedback, Message, Role
from chatapp.conversations.values import Trace
from chatapp.plans.models import Kind, Outcome, UsageEvent
from tests.support.app import ChatEngine

PEOPLE = 1000
MESSAGES = 100_000
OF_THE_BUSIEST = 0.2  # one person's share of them
MESSAGES_OF_A_CHAT = 10
DAYS = 30
REPEATS = 5


async def measure(options: Options) -> None:
    (busiest,), others = people(1, admin=True), people(options.scaled(PEOPLE) - 1)
    chats = options.scaled(MESSAGES) // MESSAGES_OF_A_CHAT
    own = round(chats * OF_THE_BUSIEST)
    _fill([busiest] * own + [others[at % len(others)] for at in range(chats - own)])
    print(f"{len(others) + 1:,} people, {Message.objects.count():,} messages")
    with ChatEngine() as engine, running(options, engine.url) as installation:
        await installation.idle()
        for name, person in (("A usual person", others[0]), ("The busiest person", busiest)):
            browser = installation.app.client(headers={"Cookie": person.cookie})
            print(f"{name}, with {person.user.conversations.count():,} conversations:")
            for path in _of_the_chat(person):
                _time(browser, path)
        print("The admin panel:")
        for path in _of_the_panel():
            _time(browser, path)


@transaction.atomic
def _fill(owners: list[Person]) -> None:
    """A conversation for each owner. Replies are runs of the documentation's words."""
    chance, now = random.Random(0), timezone.now()
    prose = " ".join(path.read_text() for path in texts.DOCUMENTS).split()
    chance.shuffle(owners)
    for number, owner in enumerate(owners):
        at = now - timedelta(days=DAYS) * (1 - number / len(owners))
        chat = Conversation(owner=owner.user, title_is_final=True, created_at=at, updated_at=at)
        messages: list[Message] = []
        for depth in range(MESSAGES_OF_A_CHAT):
            is_reply, start = depth % 2 == 1, chance.randrange(len(prose))
            messages.append(
                Message(
                    conversation=chat,
                    parent=messages[-1] if messages else None,
                    depth=depth,
                    role=Role.ASSISTANT if is_reply else Role.USER,
                    content=" ".join(prose[start : start + (150 if is_reply else 20)]),
                    model="scripted" if is_reply else "",
                    trace=Trace().model_dump() if is_reply else None,
                    created_at=at,
                )
            )
        chat.title, chat.leaf = messages[0].content[:40], messages[-1]
        chat.save(force_insert=True)
        Message.objects.bulk_create(messages)
        UsageEvent.objects.bulk_create(
            UsageEvent(
                user=owner.user,
                at=at,
                kind=Kind.TURN,
                outcome=Outcome.COMPLETE,
                model=reply.model,
                prompt_tokens=500,
                completion_tokens=200,
                first_token_ms=chance.uniform(100, 900),
                tokens_per_second=chance.uniform(10, 60),
            )
            for reply in messages[1::2]
        )
        if number % 10 == 0:
            Feedback.objects.create(message=chat.leaf, rating=chance.choice(Feedback.Rating.values))


def _of_the_chat(person: Person) -> Iterator[str]:
    yield from ("api/conversations", "api/conversations?pinned=true")
    yield "api/conversations?archived=true"
    yield f"api/conversations/{person.user.conversations.earliest('created_at').id}"
    yield from (f"api/{name}" for name in ("projects", "shares", "memories", "knowledge-bases"))
    # Common and rare words, the first letters typed, no match, and a script without spaces.
    for query in ("the", "backup", "prefix cache", "a", "th", "zebra", "東京"):
        yield f"api/search?q={query}"


def _of_the_panel() -> Iterator[str]:
    """Every page that the sidebar links to, and a search of each list that has one."""
    reverse("admin:index")  # loads the pages
    site: Any = admin.site
    for entry in site.page_entries:
        yield reverse(entry.url_name)
    for model, pages in site._registry.items():
        if pages.section:
            yield (path := reverse(f"admin:{model._meta.label_lower.replace('.', '_')}_changelist"))
            if pages.search_fields:
                yield f"{path}?q=person1"


def _time(browser: Any, path: str) -> None:
    times = []
    for _ in range(REPEATS):
        start = time.monotonic()
        browser.get(path, follow_redirects=True).raise_for_status()
        times.append(1000 * (time.monotonic() - start))
    print(f"  {median(times):5.0f} ms (at most {max(times):4.0f})  {path}", flush=True)
