"""Stage: moderate what the person wrote, before any model reads it."""

from collections.abc import Sequence
from dataclasses import replace

from chatapp.base.database import query
from chatapp.conversations.models import Message, Status
from chatapp.conversations.values import Moderation, Waiting
from chatapp.history.prompt import PromptMessage
from chatapp.policies import cases, checks, disclosure, stored
from chatapp.policies.models import Case
from chatapp.policies.stored import Ruling
from chatapp.turns import early_moderation
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order

# How much of a temporary chat is read. It is more than a model's context holds.
_MESSAGES = 2000
_CHARACTERS = 1_000_000


async def screen(order: Order, draft: Draft) -> Order | None:
    """The order as a model may see it, or None if the draft has been ended in the model's place."""
    if checks.is_loading(order.policy):
        draft.wait(Waiting(reason="loading"))
    with draft.timing("moderation"):
        if order.leaf is None:
            order, ruling = await _temporary(order, draft)
        else:
            ruling = await _stored(order, order.leaf)
        if ruling == Ruling():
            order, ruling = await _instructions(order, draft)
    if ruling == Ruling():
        return order

    notice = ruling.notice
    supports = notice is not None and notice.action == "support"
    text = order.policy.supportive_answer if supports else ""
    if ruling.blocked:
        error = notice.reason if notice and not supports else ""
        draft.end(Status.BLOCKED, error=error, text=text, moderation=notice)
    else:
        draft.end(Status.COMPLETE, finish_reason="stop", text=text, moderation=notice)
    return None


async def _stored(order: Order, leaf: Message) -> Ruling:
    ruling = Ruling()
    for message in await query(stored.awaiting, leaf):
        earlier = await query(stored.said_before, message.parent_id)
        verdict = await early_moderation.verdict(
            order, early_moderation.Said(message.content, earlier)
        )
        ruling = await query(
            stored.rule_on_message, order.user, order.policy, message, verdict, order.reply_id
        )
    return ruling


async def _temporary(order: Order, draft: Draft) -> tuple[Order, Ruling]:
    """The tab sends the whole chat, so nothing in it can be taken as checked."""
    *history, last = _recent(order.unsaved)
    passed: list[PromptMessage] = []
    earlier: list[str] = []
    after_block = False
    for message in history:
        if message.role == "user":
            verdict = await checks.message(
                order.policy, message.content, earlier, asker=order.user.pk
            )
            after_block = verdict.blocked
            earlier += [] if verdict.blocked else [verdict.text]
        else:
            verdict = await checks.scanned(order.policy, message.content)
        if not (verdict.blocked or after_block):
            passed.append(replace(message, content=verdict.text))

    verdict = await checks.message(order.policy, last.content, earlier, asker=order.user.pk)
    if verdict.blocked or verdict.self_harm:
        case = await query(cases.of_temporary, order.user, order.policy, Case.Kind.MESSAGE, verdict)
        return order, Ruling(verdict.blocked, cases.notice(verdict, case))
    if notice := cases.notice(verdict, None):
        draft.update(moderation=notice)
    return replace(order, unsaved=[*passed, replace(last, content=verdict.text)]), Ruling()


def _recent(messages: Sequence[PromptMessage]) -> Sequence[PromptMessage]:
    start, size = len(messages) - 1, 0
    while start and size < _CHARACTERS and len(messages) - start < _MESSAGES:
        start -= 1
        size += len(messages[start].content)
    return messages[start:]


async def _instructions(order: Order, draft: Draft) -> tuple[Order, Ruling]:
    """A person's own and their project's, which would otherwise be a way round. Each is a case of
    its own, so that a moderator reads only the one at issue."""
    user, policy = order.user, order.policy
    project = order.leaf.conversation.project if order.leaf else None
    written = {"your": user.instructions, "the project's": project.instructions if project else ""}
    passed: list[str] = []
    for whose, stored_text in written.items():
        if not (text := stored_text.strip()):
            continue
        verdict = await checks.message(policy, text, passed, asker=user.pk)
        passed.append(verdict.text)
        if not verdict.flagged:
            continue
        case = await query(cases.of_instructions, user, policy, text, verdict, order.reply_id)
        if verdict.blocked and verdict.category and not case.is_cleared:
            reason = (
                f"This was blocked because {whose} instructions seem to contain "
                f"{verdict.category.description}. Change them and try again."
            )
            notice = Moderation(
                action="blocked", reason=reason, case_id=case.id, appeal=case.appeal
            )
            return order, Ruling(blocked=True, notice=notice)
        if case.created_at >= order.asked_at:  # After this turn, Settings says so.
            draft.update(moderation=disclosure.of_instructions(case, whose))
    return replace(order, instructions="\n\n".join(passed)), Ruling()
