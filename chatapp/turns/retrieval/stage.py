"""Stage: choose what of the chat's files and knowledge bases goes with a message."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from django.db import connection, transaction

from chatapp.accounts.models import User
from chatapp.base import outages
from chatapp.base.database import query
from chatapp.base.errors import SearchDownError
from chatapp.conversations import tree
from chatapp.conversations.models import Message, Role, Status
from chatapp.conversations.values import Waiting
from chatapp.history.budget import ContextBudget
from chatapp.knowledge import access, choices, files, notices, search, sheets, sources
from chatapp.knowledge.models import File, Source
from chatapp.knowledge.sources import PASSAGES, best_passages, of_passage
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import images, overview
from retrieval import questions

_POLL_SECONDS = 0.2
_MESSAGES_OF_CONTEXT = 10
_PASSAGE_TOKENS = 300  # at most, roughly
_FRAME_TOKENS = 25  # of a document's marks

# A search may wait for a model to load, which must not take the database's threads.
_searching = ThreadPoolExecutor(max_workers=4, thread_name_prefix="search")


@dataclass(frozen=True)
class _Evidence:
    files: list[File]  # those that the person attached, oldest first
    newest: list[File]  # those of the last message that had any
    base_ids: Sequence[str]
    are_new: bool = False  # that message is this one
    lost_base: bool = False  # another was chosen, which can no longer be read


async def gather(turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> TurnRequest:
    """It is chosen once and stored, so another reply to the same message reads the same."""
    if not turn.prefetched.may_have_files:
        return turn
    with buffer.if_slow("Searching your files"):
        evidence = await query(_evidence, turn)
        buffer.note(lost_base=evidence.lost_base)
        if evidence.files or evidence.base_ids:
            turn = await _with_files(turn, model, buffer, evidence)
        told = notices.for_model(turn.leaf, lost_base=evidence.lost_base)
        if turn.leaf and (told or turn.is_regenerated):
            await query(notices.keep, turn.leaf, told)
    return replace(turn, sources=[*turn.sources, *told])


async def _with_files(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, evidence: _Evidence
) -> TurnRequest:
    with buffer.timing("retrieval"):
        rows = await query(_stored, turn, is_begun=bool(buffer.progress.raw))
        buffer.note(**overview.gaps_in(rows))
        if not rows and (turn.is_temporary or not buffer.progress.raw):
            while any(file.is_pending for file in evidence.files):
                buffer.wait(Waiting(reason="files", detail=_activity(evidence.files)))
                await asyncio.sleep(_POLL_SECONDS)
                evidence = await query(_evidence, turn)
            buffer.update(waiting=None)
            files.refuse_failed(new := evidence.newest if evidence.are_new else [])
            attached = evidence.files
            seen = await images.choose(turn, model, buffer, evidence.files, new)
            evidence = replace(evidence, files=images.left_to_search(evidence.files, seen))
            chosen = await _choose(turn, model, buffer, evidence, sources.size(seen))
            rows = await sources.screened(turn.policy, chosen, turn.user.pk)
            buffer.note(withheld=len(chosen) - len(rows))
            rows = [*seen, *rows]
            for row in rows if buffer.progress.trace.unsearched else ():
                row.data |= {"unsearched": True}
            if turn.leaf:
                rows = await query(_keep, turn.user, turn.leaf, attached, rows)
        buffer.citable = await query(overview.citable, rows)
    return replace(turn, sources=rows)


@transaction.atomic
def _keep(
    user: User, leaf: Message, attached: Sequence[File], rows: Sequence[Source]
) -> list[Source]:
    """Less those of a file that was removed from the chat while they were chosen."""
    if attached:
        removed = {file.pk for file in {*attached} - {*access.of_chat(user, leaf)}}
        rows = [row for row in rows if row.file_id not in removed]
    return sources.keep(leaf.id, rows)


def _evidence(turn: TurnRequest) -> _Evidence:
    user, leaf = turn.user, turn.leaf
    if leaf is None:
        found = access.files(user).in_bulk(turn.file_ids)
        own = [found[key] for key in dict.fromkeys(turn.file_ids) if key in found]
        base_ids = choices.readable(user, turn.base_ids)
        lost = len(base_ids) < len(set(turn.base_ids))
        return _Evidence(own, own, base_ids, are_new=True, lost_base=lost)
    rows = [row for row in access.attachments(user, leaf) if row.message.role == Role.USER]
    newest = [row.file for row in rows if row.message_id == rows[-1].message_id]
    base_ids, lost = choices.of_chat(user, leaf.conversation_id)
    return _Evidence(
        list(dict.fromkeys(row.file for row in rows)),
        newest,
        base_ids,
        are_new=bool(rows) and rows[-1].message_id == leaf.id,
        lost_base=lost,
    )


def _activity(pending: Sequence[File]) -> str | None:
    if "jobs" in outages.current():
        return "Your files will be read when background work resumes"
    return next(filter(None, (file.details.get("activity") for file in pending)), None)


def _stored(turn: TurnRequest, *, is_begun: bool) -> list[Source]:
    if turn.leaf is None:
        return []
    rows = list(turn.leaf.sources.filter(file__in=access.files(turn.user)).order_by("pk"))
    if not is_begun and any(row.data.get("unsearched") for row in rows):
        # What was chosen without a search is chosen again.
        Source.objects.filter(pk__in=[row.pk for row in rows]).delete()
        return []
    return rows


async def _choose(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, evidence: _Evidence, taken: int
) -> list[Source]:
    """Small files whole; of the rest an overview, or else the passages that a search finds."""
    ready = [file for file in evidence.files if file.status == File.Status.READY and file.tokens]
    room = _room(turn, model, taken)
    needs_search = evidence.base_ids or sum(map(_whole_size, ready)) > room
    spare = room - min(PASSAGES * _PASSAGE_TOKENS, room // 2) if needs_search else room
    whole: list[File] = []
    for file in reversed(ready):
        if _whole_size(file) <= spare:
            whole.insert(0, file)
            spare -= _whole_size(file)
    room -= sum(map(_whole_size, whole))
    rows = await query(_whole, whole)

    large = [file for file in ready if file not in whole]
    said = await query(_said, turn)
    points_at_files = evidence.are_new and questions.names_no_topic(said[-1])
    if (points_at_files or questions.wants_overview(said[-1])) and (
        meant := await query(_meant, turn, evidence, said[-1])
    ):
        unread = [file for file in meant if file.tokens and file not in whole]
        return rows + await overview.summarise(turn, model, buffer, unread, room)
    if large and (notes := await query(sheets.notes_for, said, large)):
        return rows + best_passages(notes, room)
    hits = await asyncio.get_running_loop().run_in_executor(
        _searching, _search, turn, said, large, whole, evidence.base_ids
    )
    buffer.note(unsearched=hits is None)
    return rows + best_passages(hits or (), room)


def _meant(turn: TurnRequest, evidence: _Evidence, message: str) -> list[File]:
    """The files to summarise: those that are named, else the last attached, else the only one."""
    readable = access.bases(turn.user).filter(pk__in=evidence.base_ids)
    shelved = File.objects.filter(entries__base__in=readable).only("name", "status", "tokens")
    known = list(dict.fromkeys([*evidence.files, *shelved]))
    named = [
        file for file in known if file.name.rpartition("/")[2].casefold() in message.casefold()
    ]
    meant = named or evidence.newest or (known if len(known) == 1 else [])
    return [file for file in meant if file.status == File.Status.READY]


def _room(turn: TurnRequest, model: ModelCard, taken: int) -> int:
    request = turn.prompt_request(model)
    free = model.context_length - request.reply_tokens - about(turn.system_text + turn.question)
    return min(ContextBudget(model.context_length).sources, (free - taken) * 3 // 4)


def _whole_size(file: File) -> int:
    return file.tokens + _FRAME_TOKENS * (file.pages or 1)


def _whole(small: Sequence[File]) -> list[Source]:
    return [
        of_passage("file", passage, passage.fresh_text)
        for file in small
        for passage in file.passages.defer("vector")
    ]


def _said(turn: TurnRequest) -> list[str]:
    """Read again, since moderation may have redacted it."""
    if turn.leaf is None:
        return [message.content for message in turn.unsaved if message.role == "user"]
    recent = tree.branch(turn.leaf.id, _MESSAGES_OF_CONTEXT)
    own = [m.content for m in recent if m.role == Role.USER and m.status != Status.BLOCKED]
    return own or [turn.question]


def _search(
    turn: TurnRequest,
    said: Sequence[str],
    large: Sequence[File],
    whole: Sequence[File],
    base_ids: Sequence[str],
) -> list[search.Hit] | None:
    """None if the index is down. The reply then goes on without it, and says so."""
    try:
        file_ids = {*access.searchable(turn.user, base_ids), *(file.pk for file in large)}
        file_ids -= {file.pk for file in whole}
        if file_ids and "search" in outages.current():  # rather than wait for a timeout each time
            return None
        return search.relevant([questions.in_context(said).text], list(file_ids))
    except SearchDownError as error:
        outages.report("search", error)
        return None
    finally:
        connection.close()
