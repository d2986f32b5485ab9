"""A conversation's title: at once its first words, and later the model's, at idle priority."""

import asyncio
import re
from functools import partial

from django.db import transaction

from chatapp.base.jobs.registry import enqueue, job
from chatapp.base.text import storable
from chatapp.catalog import cards
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Conversation, Role, Status
from chatapp.conversations.titles import LENGTH, from_first_words
from chatapp.llm import engine
from chatapp.policies.access import effective_policy
from chatapp.policies.models import Policy
from inference.client import BadRequestError, EngineClient
from inference.protocol import Message

_MAX_WORDS = 8
_EXCERPT = 400  # characters of the first message that the model reads
_TIMEOUT_SECONDS = 60  # then the job gives its thread up, and tries again later

_TASK = "You write short titles for chats. You never answer their messages."
# Small models obey the message unless they are shown what to do, and told again after it.
_REQUEST = "Name its topic in two to five words, in the language of the message."
_EXAMPLES = {
    "can you help me work out why my sourdough never rises?": "Sourdough that will not rise",
    "Write a SQL query that finds duplicate emails in a table": "Finding duplicate emails in SQL",
    "What is the tallest mountain in Africa?": "Tallest mountain in Africa",
}


def from_model(answer: str, content: str) -> str | None:
    """The title in a model's answer, unless it wrote something else."""
    lines = answer.rpartition("</think>")[2].strip().splitlines() or [""]
    title = re.sub(r"^\W*title\W*:", "", lines[0], flags=re.IGNORECASE)
    title = " ".join(storable(title).strip(" \t\"'“”*#`.。").split())
    if not title or len(title) > LENGTH or len(title.split()) > _MAX_WORDS:
        return None
    if title.endswith(":") or title in _EXAMPLES.values() or not _related(title, content):
        return None
    # A number that the message lacks is a guess at the answer.
    return title if set(re.findall(r"\d+", title)) <= set(re.findall(r"\d+", content)) else None


def ask_for(conversation: Conversation) -> None:
    if not conversation.title_is_final:
        key = str(conversation.id)
        enqueue(write_title, {"conversation_id": key}, key=key, owner=conversation.owner)


@job("turns.title", max_tries=8)
def write_title(conversation_id: str) -> None:
    untitled = Conversation.objects.filter(id=conversation_id, title_is_final=False)
    conversation = untitled.select_related("owner").first()
    if conversation is None:
        return
    passed = conversation.messages.filter(role=Role.USER, status=Status.COMPLETE, unchecked=None)
    first = passed.order_by("depth", "-created_at").first()
    if first is None:
        return
    owner, content = conversation.owner, first.content
    answer = engine.run(partial(_ask, content, owner.cache_salt, effective_policy(owner)))
    title = from_model(answer, content) or conversation.title or from_first_words(content)
    with transaction.atomic():
        if untitled.update(title=title, title_is_final=True):  # unless renamed meanwhile
            announce(conversation)


async def _ask(content: str, salt: str, policy: Policy, client: EngineClient) -> str:
    model = await engine.model_card(client)
    if not (await cards.read()).allows(policy, model):
        return ""
    messages = [Message(role="system", content=_TASK)]
    for example, title in _EXAMPLES.items():
        messages += [_question(example), Message(role="assistant", content=title)]
    messages.append(_question(content[: min(_EXCERPT, model.context_length // 8)]))
    request = engine.greedy_request(
        model, messages, max_tokens=24, priority=engine.IDLE_PRIORITY, cache_salt=salt
    )
    async with asyncio.timeout(_TIMEOUT_SECONDS):
        try:
            reply = await client.chat(request)
        except BadRequestError:  # it would be refused again, and the first words will do
            return ""
    is_cut = reply.choices[0].finish_reason == "length"
    return reply.text.rpartition("\n")[0] if is_cut else reply.text  # half a line is no title


def _question(content: str) -> Message:
    quoted = f'A chat begins with this message:\n"""\n{content}\n"""\n'
    return Message(role="user", content=quoted + _REQUEST)


def _related(title: str, content: str) -> bool:
    """Whether they share the start of a word. A title that shares none is usually invented."""
    text = content[:_EXCERPT].casefold()
    words = re.findall(r"\w{3,}", title.casefold()) or [title.casefold()]
    return any(word[: 4 if word.isascii() else 2] in text for word in words)
