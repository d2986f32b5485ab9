"""A turn's whole way, the same for stored and temporary chats."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from chatapp.base.database import query
from chatapp.llm.cards import ModelCard
from chatapp.turns import (
    answer_cache,
    context,
    generation,
    input_moderation,
    output,
    readiness,
    table_names,
)
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.piecework.finished import Finished
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import doubting, marks
from chatapp.turns.retrieval import stage as retrieval
from chatapp.turns.retrieval.tables import results
from chatapp.turns.rewriting import stage as rewriting
from chatapp.turns.tool_loop import ToolLoop


async def take_turn(asked: TurnRequest, buffer: ReplyBuffer) -> None:
    """One try. It goes on from whatever the buffer already holds."""
    screened = await input_moderation.screen(asked, buffer)
    if screened is None:
        return
    models = readiness.Failover(screened, await readiness.wait_for_model(screened, buffer), buffer)
    turn = await models.run(lambda model: retrieval.gather(screened, model, buffer))
    if turn.to_rewrite:
        await models.run(lambda model: rewriting.rewrite(turn, model, buffer))
        return
    await Finished(turn, buffer).forget()  # the notes that were made of them are stored
    turn, cached = await answer_cache.look_up(turn, models.model, buffer)
    await models.run(
        lambda model: output.release(turn, cached or _generate(turn, model, buffer), buffer)
    )


async def _generate(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer
) -> AsyncGenerator[str]:
    """The model's words, with the tool loop around them. Closing this ends both."""
    await readiness.load(model, buffer)
    turn = await table_names.tell(turn, model)
    await doubting.warn_if_unanswered(turn, model, buffer)
    tools = await query(ToolLoop, turn, model, buffer)
    if result := await tools.begin():
        yield result
        return
    while await tools.next_round():
        with buffer.timing("history"):
            prompt = tools.fitted(await context.assemble(turn, model, buffer, tools.offered))
        pieces = generation.generate(turn, model, prompt, buffer, tools.may_call)
        async with aclosing(marks.left_out(tools.words_of(pieces), turn, buffer)) as words:
            async for piece in words:
                yield piece
    if correction := await tools.ending() + results.unstated(turn.sources, buffer):
        yield correction
