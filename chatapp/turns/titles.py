"""A conversation's title: at once its first words, and later the model's, at idle priority."""

import asyncio
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from django.db import transaction

from chatapp.base.jobs.registry import enqueue, job
from chatapp.base.text import storable
from chatapp.catalog import cards
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Conversation, Role, Status
from chatapp.conversations.models import Message as StoredMessage
from chatapp.conversations.titles import LENGTH, from_first_words
from chatapp.llm import engine
from chatapp.llm.text import without_reasoning
from chatapp.policies.access import effective_policy
from chatapp.policies.models import Policy
from inference.client import BadRequestError, EngineClient
from inference.protocol import Message
from retrieval.terms import stem

_MAX_WORDS = 8
_EXCERPT = 400  # characters of the first message that the model reads
_GROUND = 4000  # characters of it, and of the reply, in which a title's words are sought
_TIMEOUT_SECONDS = 60  # then the job gives its thread up, and tries again later

_TASK = "You write short titles for chats. You never answer their messages."
# Small models obey the message unless they are shown what to do, and told again after it.
_REQUEST = "Name its topic in two to five of its own words, in the language of the message."
_EXAMPLES = {
    "can you help me work out why my sourdough will not rise?": "Sourdough will not rise",
    "¿Cuánto cuesta renovar el pasaporte?": "Renovar el pasaporte",
    "Write a SQL query that finds duplicate emails in a table": "Finding duplicate emails in SQL",
}
_WRAPPING = " \t\"'“”*`.。"
_SHORTEST_ROOT = 4  # letters that another word may merely begin with
_SYLLABLES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
_PARTS = re.compile(rf"\d+|[{_SYLLABLES}]|[^\W\d_{_SYLLABLES}]+(?:#|\+\+)?")


@dataclass(frozen=True)
class Opening:
    """What a chat's title may draw on."""

    message: str
    files: Sequence[str] = ()  # their names
    reply: str = ""

    def as_question(self, length: int) -> Message:
        """Each text is a JSON string, so nothing in it can close its quotes."""
        said = {"A chat begins with this message": self.message[:length]}
        if self.files:  # of which the message may say no more than "What is this?"
            said["Its files"] = ", ".join(self.files)[: length // 2]
            said["The reply"] = self.reply[: length // 2]
        lines = [f"{name}: {json.dumps(text, ensure_ascii=False)}" for name, text in said.items()]
        return Message(role="user", content="\n".join([*lines, _REQUEST]))


def from_model(answer: str, opening: Opening) -> str | None:
    """The title in a model's answer, unless it wrote something else."""
    lines = answer.rpartition("</think>")[2].strip().splitlines() or [""]
    title = re.sub(r"^\W*title\W*:", "", lines[0], flags=re.IGNORECASE)
    title = " ".join(storable(title).lstrip(f"{_WRAPPING}#").rstrip(_WRAPPING).split())
    if not title or len(title) > LENGTH or len(title.split()) > _MAX_WORDS:
        return None
    return title if not title.endswith(":") and _is_grounded(title, opening) else None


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
    owner, opening = conversation.owner, _opening(first)
    answer = engine.run(partial(_ask, opening, owner.cache_salt, effective_policy(owner)))
    title = from_model(answer, opening) or conversation.title or from_first_words(first.content)
    with transaction.atomic():
        if untitled.update(title=title, title_is_final=True):  # unless renamed meanwhile
            announce(conversation)


def _opening(first: StoredMessage) -> Opening:
    names = first.attachments.order_by("pk").values_list("file__name", flat=True)
    replies = first.children.filter(status=Status.COMPLETE, unchecked=None)
    reply = replies.order_by("created_at").values_list("content", flat=True).first()
    return Opening(first.content, list(names), without_reasoning(reply or ""))


async def _ask(opening: Opening, salt: str, policy: Policy, client: EngineClient) -> str:
    model = await engine.model_card(client)
    if not (await cards.read()).allows(policy, model):
        return ""
    messages = [Message(role="system", content=_TASK)]
    for example, title in _EXAMPLES.items():
        messages += [
            Opening(example).as_question(_EXCERPT),
            Message(role="assistant", content=title),
        ]
    messages.append(opening.as_question(min(_EXCERPT, model.context_length // 8)))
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


def _is_grounded(title: str, opening: Opening) -> bool:
    """Whether the chat has each of its words, in some form. So it is in the chat's language too.

    A number must be the person's, or it is a guess at the answer.
    """
    asked = {*map(str.casefold, _parts(" ".join([opening.message[:_GROUND], *opening.files])))}
    known = asked.union(map(str.casefold, _parts(opening.reply[:_GROUND])))

    def is_known(word: str) -> bool:
        return word in asked if word.isdecimal() else any(_are_kin(word, each) for each in known)

    telling = [
        word.casefold()
        for at, word in enumerate(_parts(title))
        if word.casefold() in known or not _is_slight(word, is_first=at == 0)
    ]
    return bool(telling) and all(map(is_known, telling))


def _are_kin(one: str, other: str) -> bool:
    root, longer = sorted([stem(one), stem(other)], key=len)
    return root == longer or (len(root) >= _SHORTEST_ROOT and longer.startswith(root))


def _is_slight(word: str, *, is_first: bool) -> bool:
    """Such as "of" and "à", in a script with capitals. "UK", "C#" and the "D" of a vitamin tell."""
    if is_first and len(word) == 1:
        word = word.lower()
    return len(word) < 3 and word.isalpha() and word != word.upper()


def _parts(text: str) -> list[str]:
    """Words, numbers, and the single characters of scripts whose words run together."""
    return _PARTS.findall(unicodedata.normalize("NFKC", text))
