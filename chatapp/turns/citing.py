"""A reply's citations, which follow it and never hold it up."""

import threading
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import ExitStack, aclosing
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from uuid import UUID

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.database import query
from chatapp.base.jobs.registry import enqueue, job
from chatapp.catalog import judges
from chatapp.conversations import steps, tree
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Conversation, Message, Role, Status
from chatapp.conversations.values import Citation
from chatapp.judge.judging import Judge
from chatapp.knowledge import access, citations, entailing, sources
from chatapp.knowledge.citations import Cited
from chatapp.knowledge.models import File, Source
from chatapp.llm import engine
from chatapp.policies import checks
from chatapp.policies.access import effective_policy
from chatapp.tools import results
from chatapp.turns.buffer import Progress
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import parts

_ENDINGS = (Status.COMPLETE, Status.STOPPED)
_MESSAGES_BACK = 12  # a follow-up may be answered from what an earlier message brought
_DOWNLOAD_POLL = timedelta(seconds=10)
_BUSY_POLL = timedelta(seconds=2)

# One job reads with the small model, and one waits for the judge. Another would only wait too, on
# a thread that other jobs need.
_reading, _asking = threading.Lock(), threading.Lock()


def is_due(progress: Progress, citable: Sequence[Source]) -> bool:
    """For a temporary chat's reply."""
    return _has_words(progress) and bool(citable or _of_steps(progress.steps))


def ask_for(turn: TurnRequest, progress: Progress) -> None:
    """In the transaction that ends a stored reply."""
    if turn.leaf is None or not _has_words(progress):
        return
    shown = Source.objects.filter(
        message__conversation=turn.leaf.conversation_id, file__isnull=False
    )
    if _of_steps(progress.steps) or shown.exists():
        Message.objects.filter(id=turn.reply_id).update(citations_pending=True)
        _enqueue(turn.user, turn.reply_id)


def _has_words(progress: Progress) -> bool:
    return progress.status in _ENDINGS and bool(progress.text)


def _enqueue(
    user: User, reply_id: UUID, delay: timedelta = timedelta(0), *, is_in_doubt: bool = False
) -> None:
    key = str(reply_id)
    enqueue(attach, {"reply_id": key, "is_in_doubt": is_in_doubt}, key=key, owner=user, delay=delay)


async def of_temporary(
    turn: TurnRequest, progress: Progress, citable: Sequence[Source]
) -> AsyncGenerator[Cited]:
    rows = _distinct([*filter(_is_of_a_file, citable), *_of_steps(progress.steps)])
    await query(entailing.is_downloading)  # for the next reply
    judge = await judges.for_person(turn.user, turn.policy)
    is_cut = _is_cut(progress.status, progress.finish_reason)
    question = (await checks.scanned(turn.policy, turn.question)).text
    citing = citations.cite(progress.text, rows, question, judge, is_cut=is_cut)
    async with aclosing(citing) as found:
        async for cited in found:
            yield cited.only_of(await query(_readable, turn.user, rows))


def _give_up(reply_id: str, is_in_doubt: bool) -> None:
    if (reply := _waiting(reply_id)) is None:
        return
    try:
        cited = [Citation.model_validate(each) for each in reply.citations]
        _store(reply, citations.unconfirmed(_citable(reply), cited))
    finally:  # or a program would wait for them for ever
        if _pending(reply_id).filter(content=reply.content).update(citations_pending=False):
            announce(reply.conversation)


@job("turns.citations", max_tries=3, when_lost=_give_up, when_failed=_give_up)
def attach(reply_id: str, is_in_doubt: bool) -> None:
    """`is_in_doubt`: what is certain has been stored, and the rest awaits its turn at the judge."""
    if (reply := _waiting(reply_id)) is None:
        return
    with ExitStack() as held:

        def change_to(lock: threading.Lock) -> bool:
            held.close()
            if is_free := lock.acquire(blocking=False):
                held.callback(lock.release)
            else:
                _enqueue(
                    reply.conversation.owner, reply.id, _BUSY_POLL, is_in_doubt=lock is _asking
                )
            return is_free

        if change_to(_asking if is_in_doubt else _reading):
            _attach(reply, may_ask=lambda: is_in_doubt or change_to(_asking))


def _citable(reply: Message) -> list[Source]:
    stored = sources.by_message(list(_shown(reply).order_by("-message__depth", "pk")))
    shown = parts.citable(sources.texts(dict.fromkeys(chain(*stored.values()))))
    return _distinct([*filter(_is_of_a_file, shown), *_of_steps(steps.read(reply.tool_calls))])


def _attach(reply: Message, may_ask: Callable[[], bool]) -> None:
    user, rows = reply.conversation.owner, _citable(reply)
    policy, is_early = effective_policy(user), entailing.is_downloading()
    # The judge may be shown it, and an imported message is stored without its redactions.
    question = checks.scan(policy, reply.parent.content).text if reply.parent else ""
    is_cut = _is_cut(reply.status, reply.finish_reason)

    async def work(_: object) -> None:
        judge = Judge() if is_early else await judges.for_person(user, policy)
        citing = citations.cite(reply.content, rows, question, judge, is_cut=is_cut)
        async with aclosing(citing) as found:
            async for cited in found:
                await query(_store, reply, replace(cited, is_final=False) if is_early else cited)
                if not (cited.is_final or await query(may_ask)):
                    return

    if not (is_early and reply.passages_read):
        engine.run(work)
    if is_early:
        _enqueue(user, reply.id, _DOWNLOAD_POLL)


@races.retried
def _store(reply: Message, cited: Cited) -> None:
    """Unless the reply has gone on. Less what is of a file that has left the chat meanwhile."""
    if not Conversation.objects.select_for_update().filter(pk=reply.conversation_id).first():
        return
    named = {each.file_id for each in [*cited.citations, *cited.read]}
    files = (
        File.objects.select_for_update()
        .filter(pk__in=named)
        .filter(pk__in=_shown(reply).values("file"))
    )
    kept = set(files.values_list("pk", flat=True))
    own = Source.objects.filter(message=reply.parent_id).values_list("file", flat=True)
    # What an earlier message brought may be cited, but is not listed again as read.
    cited = replace(cited, read=cited.only_of(set(own)).read).only_of(kept)
    if _pending(reply.id).filter(content=reply.content).update(**cited.columns()):
        # Deleting a file finds its text by these. The rows of the reply's message may be replaced.
        for file_id in kept & {each.file_id for each in [*cited.citations, *cited.read]}:
            Source.objects.get_or_create(message=reply, kind=sources.CITED, file_id=file_id)
        announce(reply.conversation)


def _waiting(reply_id: str) -> Message | None:
    return _pending(reply_id).select_related("conversation__owner", "parent").first()


def _pending(reply_id: str | UUID) -> QuerySet[Message]:
    return Message.objects.filter(id=reply_id, citations_pending=True)


def _shown(reply: Message) -> QuerySet[Source]:
    asked = [each.id for each in tree.branch(reply.id, _MESSAGES_BACK) if each.role == Role.USER]
    readable = access.files(reply.conversation.owner)
    return Source.objects.filter(message__in=asked, file__in=readable)


def _readable(user: User, rows: Sequence[Source]) -> set[str]:
    named = access.files(user).filter(pk__in={row.file_id for row in rows})
    return set(named.values_list("pk", flat=True))


def _is_of_a_file(row: Source) -> bool:
    return bool(row.file_id and row.text) and row.kind != sources.NOTICE


def _of_steps(made: Sequence[steps.Step]) -> list[Source]:
    """Web pages, and what MCP servers returned. A sum or a program's output is no source."""
    called = [step for step in made if "__" in step.name and step.status == "complete"]
    pages = [results.as_source(one) for step in made for one in step.sources]
    return pages + [Source(title=step.title, text=step.result) for step in called if step.result]


def _distinct(rows: Sequence[Source]) -> list[Source]:
    return list({(row.file_id, row.url, row.page, row.text): row for row in rows}.values())


def _is_cut(status: str, finish_reason: str) -> bool:
    return status == Status.STOPPED or finish_reason == "length"
