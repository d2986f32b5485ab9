"""Putting a result on its reply, as the files of a step, like those that a tool makes."""

import io
from collections.abc import Sequence
from uuid import UUID, uuid5

from django.db import transaction

from chatapp.base import races
from chatapp.base.database import query
from chatapp.base.errors import TooLongError
from chatapp.conversations import steps
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Message, Status
from chatapp.conversations.steps import MadeFile, Step
from chatapp.knowledge import files
from chatapp.knowledge.models import Attachment, File
from chatapp.tools import results
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from chatapp.turns.rewriting.result import Result

STEP = "rewrite_file"


async def put(
    turn: TurnRequest, buffer: ReplyBuffer, file: File, result: Result, *, is_whole: bool
) -> None:
    """In the place of an earlier, partial result. Raises RefusalError if there is no room."""
    made = results.whole(result.files) if turn.is_temporary else await query(_store, turn, result)
    if len(made) < len(result.files):
        raise TooLongError("The result is too large for a temporary chat. Use an ordinary one.")
    buffer.put(_step(turn, file, result, made, is_whole=is_whole))
    if not turn.is_temporary:
        await buffer.passed_on()
        await query(_release_others, turn.reply_id, buffer.progress.steps)


def put_on_stopped(turn: TurnRequest, file: File, result: Result) -> None:
    """For a reply whose lease is gone. It does nothing once that has been continued."""
    ended = Message.objects.filter(id=turn.reply_id, status__in=(Status.STOPPED, Status.FAILED))
    if not ended.exists():
        return
    step = _step(turn, file, result, _store(turn, result), is_whole=False)

    @races.retried
    def replace() -> None:
        if reply := ended.select_for_update().first():
            kept = {old.id: old for old in steps.read(reply.tool_calls)} | {step.id: step}
            ended.update(tool_calls=steps.stored(kept.values()))
            _release_others(reply.id, list(kept.values()))
            announce(reply.conversation)

    replace()


def is_result(attached: Attachment) -> bool:
    """Whether it is a whole rewritten file, and not its beginning or the page of its changes."""
    return any(
        step.name == STEP and step.status == "complete" and made.file_id == attached.file_id
        for step in steps.read(attached.message.tool_calls)
        for made in step.files[:1]
    )


def _step(
    turn: TurnRequest, file: File, result: Result, made: list[MadeFile], *, is_whole: bool
) -> Step:
    names = ", ".join(each.name for each in made)
    return Step(
        id=uuid5(turn.reply_id, file.pk),
        name=STEP,
        title="Rewriting",
        arguments={"file": file.name},
        status="complete" if is_whole else "interrupted",
        result=f"The user can download: {names}" if is_whole else result.words,
        files=made,
        read_only=True,
    )


def _store(turn: TurnRequest, result: Result) -> list[MadeFile]:
    made = []
    for name, content in result.files.items():
        file = files.store(
            turn.user, name, io.BytesIO(content), keep=files.TEMPORARY, purpose="assistants_output"
        )
        with transaction.atomic():
            if reply := Message.objects.filter(id=turn.reply_id).first():
                files.attach(reply, [file])
        made.append(
            MadeFile(name=file.name, media_type=file.media_type, size=file.size, file_id=file.pk)
        )
    return made


def _release_others(reply_id: UUID, kept: Sequence[Step]) -> None:
    """A file that nothing holds is then deleted."""
    shown = [made.file_id for step in kept for made in step.files if made.file_id]
    Attachment.objects.filter(message=reply_id).exclude(file__in=shown).delete()
