"""Whether the passages that a search found hold the answer. A small model would make one up.

The question follows the reply's own prompt, so the engine reads the passages only once.
"""

from chatapp.base.database import query
from chatapp.catalog import judges
from chatapp.judge.questions.answered import QUESTION
from chatapp.knowledge import notices, sources
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard
from chatapp.policies import checks
from chatapp.tools.asking import followed_by
from chatapp.turns import context, generation
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest

_SECONDS = 120  # of which the reply would have waited nearly all
# Log-odds above the judge's threshold. A needless warning seldom costs the answer, while a missing
# one often lets the model answer from memory. Chosen on the tuning part of benchmarks/answers.
_CLEAR = 2.0


async def warn_if_unanswered(turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> None:
    """It is asked once for a message, and the plan's row keeps the outcome."""
    plan = next((row for row in turn.sources if row.kind == sources.PLAN), None)
    if plan is None or sources.DOUBT in plan.data or not sources.are_passages(turn.sources):
        return
    if model.external or buffer.progress.raw or buffer.progress.steps:
        return
    judge = await judges.for_person(turn.user, turn.policy, turn.prefetched.catalog)
    if not (judge.model and judge.model.id == model.id and await judge.trusts(QUESTION)):
        return
    prompt = await context.assemble(turn, model, buffer)
    request = await generation.side_request(turn, model, prompt)
    asked = await checks.scanned(turn.policy, turn.question)
    request.messages = followed_by(request.messages, QUESTION.about(asked.text))
    with buffer.if_slow("Reading what was found"):
        margin = await judge.margin_after(QUESTION, request, timeout=_SECONDS)
    is_doubtful = margin is not None and margin <= _CLEAR
    plan.data[sources.DOUBT] = notices.of_doubt(plan.data["language"]) if is_doubtful else ""
    if plan.pk:
        await query(Source.objects.filter(pk=plan.pk).update, data=plan.data)
