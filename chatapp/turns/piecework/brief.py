"""What the model is told with each part: the request, and enough of the chat to understand it."""

from dataclasses import dataclass
from typing import Literal

from chatapp.base.database import query
from chatapp.base.errors import TooLongError
from chatapp.base.text import paragraphs
from chatapp.conversations import tree
from chatapp.conversations.models import Message
from chatapp.history.passages import spoken
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import without_reasoning
from chatapp.llm.tokens import about, at_most
from chatapp.policies import imported
from chatapp.turns.request import TurnRequest

_EARLIER_MESSAGES = 4
_MESSAGE_TOKENS = 120
_FRAME_TOKENS = 250  # of the task's words and the chat template
_LEAST_ROOM = 200

Length = Literal["same", "shorter", "longer"]


@dataclass(frozen=True)
class Brief:
    instructions: str  # the policy's, the person's and the project's
    earlier: str  # the last messages before the request, shortened; empty if there are none
    request: str
    room: int  # the tokens that are left for a part and its answer
    length: Length  # that a rewriting is to have


async def of(turn: TurnRequest, model: ModelCard) -> Brief:
    if turn.leaf:
        said = await query(_stored, turn.leaf)
    else:
        recent = turn.unsaved[-_EARLIER_MESSAGES - 1 :]
        said = [
            (each.role, each.content if each.role == "user" else without_reasoning(each.content))
            for each in recent
        ]
    *before, (_, request) = said
    each = min(_MESSAGE_TOKENS, model.context_length // 32)
    lines = [f"{role.title()}: {beginning(text, each)}" for role, text in before if text.strip()]
    earlier = "\n".join(["Earlier in our chat:", *lines]) if lines else ""
    taken = at_most(paragraphs([turn.system_text, earlier, request])) + _FRAME_TOKENS
    if (room := model.context_length - taken) < _LEAST_ROOM:
        raise TooLongError(
            f"Beside this message and your instructions, the context of {model.context_length:,} "
            "tokens has no room for a part of the file. Shorten the message."
        )
    length: Length = next((r.data["length"] for r in turn.sources if "length" in r.data), "same")
    return Brief(turn.system_text, earlier, request, room, length)


def beginning(text: str, tokens: int) -> str:
    """All of it if it is about that long, and else its start with an ellipsis."""
    kept = text[: 8 * tokens]
    while (size := about(kept)) > tokens:
        kept = kept[: len(kept) * tokens // size]
    return text if kept == text else f"{kept}…"


def _stored(leaf: Message) -> list[tuple[str, str]]:
    """Read again, since moderation may have redacted it."""
    recent = imported.redacted(tree.branch(leaf.id, _EARLIER_MESSAGES + 1) or [leaf])
    return [(message.role, spoken(message)) for message in recent]
