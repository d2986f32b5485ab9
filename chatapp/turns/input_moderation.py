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
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest

# How much of a temporary chat is read. It is more than a model's context holds.
_MESSAGES = 2000
_CHARACTERS = 1_000_000


async def screen(turn: TurnRequest, buffer: ReplyBuffer) -> TurnRequest | None:
    """The request as a model may see it, or None if the reply was ended in the model's place."""
    if checks.is_loading(turn.policy):
        buffer.wait(Waiting(reason="loading"))
    with buffer.if_slow("Checking the message"), buffer.timing("moderation"):
        if turn.leaf is None:
            turn, ruling = await _temporary(turn, buffer)
        else:
            ruling = await _stored(turn, turn.leaf)
        if ruling == Ruling():
            turn, ruling = await _instructions(turn, buffer)
    if ruling == Ruling():
        return turn

    notice = ruling.notice
    supports = notice is not None and notice.action == "support"
    text = turn.policy.supportive_answer if supports else ""
    if ruling.blocked:
        error = notice.reason if notice and not supports else ""
        buffer.end(Status.BLOCKED, error=error, text=text, moderation=notice)
    else:
        buffer.end(Status.COMPLETE, finish_reason="stop", text=text, moderation=notice)
    return None


async def _stored(turn: TurnRequest, leaf: Message) -> Ruling:
    known, ruling = turn.prefetched, Ruling()
    unchecked = await query(stored.unchecked_above, leaf) if known.may_have_unchecked else []
    for message in [*unchecked, leaf]:
        earlier = None if unchecked else known.said_before
        if earlier is None:
            earlier = await query(stored.said_before, message.parent_id)
        verdict = await early_moderation.verdict(
            turn, early_moderation.ModerationInput(message.content, earlier)
        )
        ruling = await query(
            stored.rule_on_message, turn.user, turn.policy, message, verdict, turn.reply_id
        )
    return ruling


async def _temporary(turn: TurnRequest, buffer: ReplyBuffer) -> tuple[TurnRequest, Ruling]:
    """The tab sends the whole chat, so nothing in it can be taken as checked."""
    *history, last = _recent(turn.unsaved)
    passed: list[PromptMessage] = []
    earlier: list[str] = []
    after_block, second = False, turn.second_opinion()
    for message in history:
        if message.role == "user":
            verdict = await checks.message(
                turn.policy, message.content, earlier, asker=turn.user.pk, second=second
            )
            after_block = verdict.blocked
            earlier += [] if verdict.blocked else [verdict.text]
        else:
            verdict = await checks.scanned(turn.policy, message.content)
        if not (verdict.blocked or after_block):
            passed.append(replace(message, content=verdict.text))

    second.renew()
    verdict = await checks.message(
        turn.policy, last.content, earlier, asker=turn.user.pk, second=second
    )
    if verdict.blocked or verdict.self_harm:
        case = await query(cases.of_temporary, turn.user, turn.policy, Case.Kind.MESSAGE, verdict)
        return turn, Ruling(verdict.blocked, cases.notice(verdict, case))
    if notice := cases.notice(verdict, None):
        buffer.update(moderation=notice)
    return replace(turn, unsaved=[*passed, replace(last, content=verdict.text)]), Ruling()


def _recent(messages: Sequence[PromptMessage]) -> Sequence[PromptMessage]:
    start, size = len(messages) - 1, 0
    while start and size < _CHARACTERS and len(messages) - start < _MESSAGES:
        start -= 1
        size += len(messages[start].content)
    return messages[start:]


async def _instructions(turn: TurnRequest, buffer: ReplyBuffer) -> tuple[TurnRequest, Ruling]:
    """A person's own and their project's, which would otherwise be a way round. Each is a case of
    its own, so that a moderator reads only the one at issue."""
    user, policy = turn.user, turn.policy
    project = turn.leaf.conversation.project if turn.leaf else None
    written = {"your": user.instructions, "the project's": project.instructions if project else ""}
    passed: list[str] = []
    for whose, stored_text in written.items():
        if not (text := stored_text.strip()):
            continue
        verdict = await checks.message(
            policy, text, passed, asker=user.pk, second=turn.second_opinion()
        )
        passed.append(verdict.text)
        if not verdict.flagged:
            continue
        case = await query(cases.of_instructions, user, policy, text, verdict, turn.reply_id)
        if verdict.blocked and verdict.category and not case.is_cleared:
            reason = (
                f"This was blocked because {whose} instructions seem to contain "
                f"{verdict.category.description}. Change them and try again."
            )
            notice = Moderation(
                action="blocked", reason=reason, case_id=case.id, appeal=case.appeal
            )
            return turn, Ruling(blocked=True, notice=notice)
        if case.created_at >= turn.asked_at:  # After this turn, Settings says so.
            buffer.update(moderation=disclosure.of_instructions(case, whose))
    return replace(turn, instructions="\n\n".join(passed)), Ruling()
