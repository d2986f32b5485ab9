"""Stage: choose what of the chat's files and knowledge bases goes with a message."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from django.db import connection, transaction
from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.base import outages
from chatapp.base.database import query
from chatapp.base.errors import SearchDownError
from chatapp.base.prepared import Prepared
from chatapp.conversations import tree
from chatapp.conversations.models import Message, Role, Status
from chatapp.conversations.values import Waiting
from chatapp.history.budget import Budget
from chatapp.knowledge import access, choices, files, materials, notices, search, sheets
from chatapp.knowledge.materials import PASSAGES, best_passages, of_passage
from chatapp.knowledge.models import File, Material
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from chatapp.turns.retrieval import images, overview
from retrieval import questions

_POLL_SECONDS = 0.2
_MESSAGES_OF_CONTEXT = 10
_PASSAGE_TOKENS = 300  # at most, roughly
_FRAME_TOKENS = 25  # of a document's marks

# A search may wait for a model to load, which must not take the database's threads.
_searching = ThreadPoolExecutor(max_workers=4, thread_name_prefix="search")


@dataclass(frozen=True)
class _Sources:
    files: list[File]  # those that the person attached, oldest first
    newest: list[File]  # those of the last message that had any
    base_ids: Sequence[str]
    are_new: bool = False  # that message is this one
    lost_base: bool = False  # another was chosen, which can no longer be read


async def gather(order: Order, model: ModelCard, draft: Draft) -> Order:
    """It is chosen once and stored, so another reply to the same message reads the same."""
    sources = await query(_sources, order)
    draft.note(lost_base=sources.lost_base)
    if sources.files or sources.base_ids:
        order = await _with_files(order, model, draft, sources)
    told = notices.for_model(order.leaf, lost_base=sources.lost_base)
    if order.leaf and (told or order.is_regenerated):
        await query(notices.keep, order.leaf, told)
    return replace(order, materials=[*order.materials, *told])


async def _with_files(order: Order, model: ModelCard, draft: Draft, sources: _Sources) -> Order:
    with draft.timing("retrieval"):
        rows = await query(_stored, order, is_begun=bool(draft.progress.raw))
        draft.note(**overview.gaps_in(rows))
        if not rows and (order.is_temporary or not draft.progress.raw):
            while any(file.is_pending for file in sources.files):
                draft.wait(Waiting(reason="files", detail=_activity(sources.files)))
                await asyncio.sleep(_POLL_SECONDS)
                sources = await query(_sources, order)
            draft.update(waiting=None)
            files.refuse_failed(new := sources.newest if sources.are_new else [])
            attached = sources.files
            seen = await images.choose(order, model, draft, sources.files, new)
            sources = replace(sources, files=images.left_to_search(sources.files, seen))
            chosen = await _choose(order, model, draft, sources, materials.size(seen))
            rows = await materials.screened(order.policy, chosen, order.user.pk)
            draft.note(withheld=len(chosen) - len(rows))
            rows = [*seen, *rows]
            for row in rows if draft.progress.trace.unsearched else ():
                row.data |= {"unsearched": True}
            if order.leaf:
                rows = await query(_keep, order.user, order.leaf, attached, rows)
        draft.sources = await query(overview.citable, rows)
    return replace(order, materials=rows)


@transaction.atomic
def _keep(
    user: User, leaf: Message, attached: Sequence[File], rows: Sequence[Material]
) -> list[Material]:
    """Less those of a file that was removed from the chat while they were chosen."""
    if attached:
        removed = {file.pk for file in {*attached} - {*access.of_chat(user, leaf)}}
        rows = [row for row in rows if row.file_id not in removed]
    return materials.keep(leaf.id, rows)


def _sources(order: Order) -> _Sources:
    user, leaf = order.user, order.leaf
    if leaf is None:
        found = access.files(user).in_bulk(order.file_ids)
        own = [found[key] for key in dict.fromkeys(order.file_ids) if key in found]
        base_ids = choices.readable(user, order.base_ids)
        lost = len(base_ids) < len(set(order.base_ids))
        return _Sources(own, own, base_ids, are_new=True, lost_base=lost)
    rows = [row for row in access.attachments(user, leaf) if row.message.role == Role.USER]
    newest = [row.file for row in rows if row.message_id == rows[-1].message_id]
    base_ids, lost = choices.of_chat(user, leaf.conversation_id)
    return _Sources(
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


def _stored(order: Order, *, is_begun: bool) -> list[Material]:
    if order.leaf is None:
        return []
    rows = _readable_materials(order.user, order.leaf)
    if not is_begun and any(row.data.get("unsearched") for row in rows):
        # What was chosen without a search is chosen again.
        Material.objects.filter(pk__in=[row.pk for row in rows]).delete()
        return []
    return rows


@Prepared
def _readable_materials(user: User, message: Message) -> QuerySet[Material]:
    return Material.objects.filter(message=message, file__in=access.files(user)).order_by("pk")


async def _choose(
    order: Order, model: ModelCard, draft: Draft, sources: _Sources, taken: int
) -> list[Material]:
    """Small files whole; of the rest an overview, or else the passages that a search finds."""
    ready = [file for file in sources.files if file.status == File.Status.READY and file.tokens]
    room = _room(order, model, taken)
    needs_search = sources.base_ids or sum(map(_whole_size, ready)) > room
    spare = room - min(PASSAGES * _PASSAGE_TOKENS, room // 2) if needs_search else room
    whole: list[File] = []
    for file in reversed(ready):
        if _whole_size(file) <= spare:
            whole.insert(0, file)
            spare -= _whole_size(file)
    room -= sum(map(_whole_size, whole))
    rows = await query(_whole, whole)

    large = [file for file in ready if file not in whole]
    said = await query(_said, order)
    points_at_files = sources.are_new and questions.names_no_topic(said[-1])
    if (points_at_files or questions.wants_overview(said[-1])) and (
        meant := await query(_meant, order, sources, said[-1])
    ):
        unread = [file for file in meant if file.tokens and file not in whole]
        return rows + await overview.summarise(order, model, draft, unread, room)
    if large and (notes := await query(sheets.notes_for, said, large)):
        return rows + best_passages(notes, room)
    hits = await asyncio.get_running_loop().run_in_executor(
        _searching, _search, order, said, large, whole, sources.base_ids
    )
    draft.note(unsearched=hits is None)
    return rows + best_passages(hits or (), room)


def _meant(order: Order, sources: _Sources, message: str) -> list[File]:
    """The files to summarise: those that are named, else the last attached, else the only one."""
    readable = access.bases(order.user).filter(pk__in=sources.base_ids)
    shelved = File.objects.filter(entries__base__in=readable).only("name", "status", "tokens")
    known = list(dict.fromkeys([*sources.files, *shelved]))
    named = [
        file for file in known if file.name.rpartition("/")[2].casefold() in message.casefold()
    ]
    meant = named or sources.newest or (known if len(known) == 1 else [])
    return [file for file in meant if file.status == File.Status.READY]


def _room(order: Order, model: ModelCard, taken: int) -> int:
    request = order.prompt_request(model)
    free = model.context_length - request.reply_tokens - about(order.system_text + order.question)
    return min(Budget(model.context_length).material, (free - taken) * 3 // 4)


def _whole_size(file: File) -> int:
    return file.tokens + _FRAME_TOKENS * (file.pages or 1)


def _whole(small: Sequence[File]) -> list[Material]:
    return [
        of_passage("file", passage, passage.fresh_text)
        for file in small
        for passage in file.passages.defer("vector")
    ]


def _said(order: Order) -> list[str]:
    """Read again, since moderation may have redacted it."""
    if order.leaf is None:
        return [message.content for message in order.unsaved if message.role == "user"]
    recent = tree.branch(order.leaf.id, _MESSAGES_OF_CONTEXT)
    own = [m.content for m in recent if m.role == Role.USER and m.status != Status.BLOCKED]
    return own or [order.question]


def _search(
    order: Order,
    said: Sequence[str],
    large: Sequence[File],
    whole: Sequence[File],
    base_ids: Sequence[str],
) -> list[search.Hit] | None:
    """None if the index is down. The reply then goes on without it, and says so."""
    try:
        file_ids = {*access.searchable(order.user, base_ids), *(file.pk for file in large)}
        file_ids -= {file.pk for file in whole}
        if file_ids and "search" in outages.current():  # rather than wait for a timeout each time
            return None
        return search.relevant(questions.in_context(said), list(file_ids))
    except SearchDownError as error:
        outages.report("search", error)
        return None
    finally:
        connection.close()
