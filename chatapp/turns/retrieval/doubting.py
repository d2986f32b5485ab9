"""Whether the passages that a search found hold the answer. A small model would make one up.

The question follows the reply's own prompt, so the engine reads the passages only once.
"""

from collections.abc import Sequence
from dataclasses import replace

from chatapp.base.database import query
from chatapp.base.text import is_question, paragraphs
from chatapp.catalog import judges
from chatapp.judge.questions.answered import QUESTION
from chatapp.knowledge import notices, sources
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard
from chatapp.policies import checks
from chatapp.tools.asking import followed_by
from chatapp.turns import context, generation, readiness
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest

_SECONDS = 120  # of which the reply would have waited nearly all


async def warn_if_unanswered(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, rows: Sequence[Source]
) -> None:
    """The warning goes into the plan's row, and is stored with it."""
    is_of_passages = {row.kind for row in sources.texts(rows)} == {sources.PASSAGE}
    plan = next((row for row in rows if row.kind == sources.PLAN), None)
    if not (plan and is_of_passages and is_question(turn.question)) or model.external:
        return
    judge = await judges.for_person(turn.user, turn.policy, turn.prefetched.catalog)
    if not (judge.model and judge.model.id == model.id and await judge.trusts(QUESTION)):
        return
    await readiness.load(model, buffer)
    turn = replace(turn, sources=rows)
    prompt = await context.assemble(turn, model, buffer)
    request = await generation.side_request(turn, model, prompt)
    asked = await checks.scanned(turn.policy, turn.question)
    request.messages = followed_by(request.messages, QUESTION.about(asked.text))
    with buffer.if_slow("Reading what was found"):
        margin = await judge.margin_after(QUESTION, request, timeout=_SECONDS)
    if margin is not None and margin <= 0:
        plan.text = paragraphs([notices.UNANSWERED, plan.text])
        if plan.pk:
            await query(Source.objects.filter(pk=plan.pk).update, text=plan.text)
