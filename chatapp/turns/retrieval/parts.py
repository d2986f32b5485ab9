"""Long files as a whole: the model reads them part by part, and the reply is made of its notes."""

from collections.abc import Sequence

from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import overview
from chatapp.turns.retrieval.overview import KIND, citable, gaps_in

__all__ = ["KIND", "citable", "gaps_in", "read_through"]


async def read_through(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, files: Sequence[File], room: int
) -> list[Source]:
    """Notes on all of `files`, made with the request in hand, in at most `room` tokens.

    A note is a row of `KIND` with its `file`, whose `data["passages"]` has the keys of the passages
    that were read for it. What could not be read is in no such list, and is told to the model in a
    row of `KIND` with none. The caller stores the rows, and gives them to `citable` and `gaps_in`.
    """
    return await overview.summarise(turn, model, buffer, files, room)
