"""What a message that is still being typed will show of its files, whatever it comes to say."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from chatapp.base.database import query
from chatapp.history.prompt import PromptMessage
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import accounts, evidence, fitting

_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 600


async def files_read(turn: TurnRequest, file_ids: Sequence[str]) -> list[File]:
    """Once none is being read any more, or none if that takes too long."""
    for _ in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
        files = await query(evidence.readable, turn, file_ids)
        if not any(file.is_pending for file in files):
            return files
        await asyncio.sleep(_POLL_SECONDS)
    return []


async def shown(
    turn: TurnRequest, model: ModelCard, new: Sequence[File]
) -> tuple[list[Source], bool]:
    """The files that will be whole, and whether any are left. `turn.leaf` is the last reply."""
    before = await query(evidence.of, turn)
    files = [f for f in dict.fromkeys([*before.files, *new]) if f.kind != File.Kind.IMAGE]
    at_hand = replace(before, files=files, newest=list(new), are_new=True)
    carried = await query(evidence.carried, turn)
    blank = replace(turn, leaf=None, unsaved=[PromptMessage("user", "")])
    fit = await fitting.measure(blank, model, at_hand, carried)
    whole = accounts.as_attached(fit.whole(), at_hand)
    rows, _ = await accounts.whole_texts(turn, whole, carried)
    return rows, len(whole) < len(fit.sizes)
