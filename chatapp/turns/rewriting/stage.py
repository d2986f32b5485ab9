"""Stage: rewrite whole files, in the place of an ordinary reply."""

from chatapp.base.errors import RefusalError
from chatapp.llm.cards import ModelCard
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest


async def rewrite(turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> None:
    """Rewrite `turn.to_rewrite` as the message asks, and end the reply."""
    raise RefusalError("A whole file cannot be rewritten yet.")
