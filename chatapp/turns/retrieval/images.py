"""Stage: choose which of a chat's images go with a message, and moderate what they show."""

from collections.abc import Sequence

from chatapp.base.database import query
from chatapp.base.errors import BlockedError, InvalidError, TooLongError
from chatapp.conversations.models import Status
from chatapp.conversations.values import Moderation
from chatapp.history.images import tokens_as_pixels
from chatapp.knowledge import sources
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about
from chatapp.policies import cases, checks
from chatapp.policies.models import Case
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest

_MOST_TOKENS = 1000  # of one image's words; the rest is searched like a document
_FRAME_TOKENS = 45


async def choose(
    turn: TurnRequest,
    model: ModelCard,
    buffer: ReplyBuffer,
    files: Sequence[File],
    new: Sequence[File],
) -> list[Source]:
    """All of `new`, or a refusal, and as many earlier ones as fit. Those cost nothing unless a
    compaction has taken their own messages out of the prompt."""
    rows: list[Source] = []
    room = model.context_length - turn.prompt_request(model).reply_tokens
    room -= about(turn.system_text + turn.question)
    for file in reversed(files):
        if file.kind != File.Kind.IMAGE or file.status != File.Status.READY:
            continue
        is_new = file in new
        row = await _screened(turn, buffer, await query(_row, file, model), is_new)
        if row is None:
            continue
        if is_new and not (row.text or model.reads_images):
            raise InvalidError(
                f"{model.id} reads only text, and “{file.name}” has none. Choose a model that "
                "reads images, or ask your admin to set up a vision model."
            )
        if model.reads_images and row.data["may_show"]:
            row.data["tokens"] = await tokens_as_pixels(file, model)
        if sources.size([row, *rows]) <= (room if is_new else room // 3):
            rows.insert(0, row)
        elif is_new:
            raise TooLongError(
                f"These images do not fit the model's context of {model.context_length:,} tokens. "
                "Send fewer at a time."
            )
    return rows


def left_to_search(files: Sequence[File], rows: Sequence[Source]) -> list[File]:
    """The files that are not images, and the images that have more words than their rows hold."""
    cut = {row.file_id for row in rows if not row.data["is_whole"]}
    return [file for file in files if file.kind != File.Kind.IMAGE or file.pk in cut]


def _row(file: File, model: ModelCard) -> Source:
    text, most = "", min(model.context_length // 4, _MOST_TOKENS)
    is_whole = True
    for passage in file.passages.defer("vector"):
        longer = f"{text}\n{passage.fresh_text}".strip()
        if text and about(longer) > most:
            is_whole = False
            break
        text = longer
    data = {"tokens": about(text) + _FRAME_TOKENS, "is_whole": is_whole, "may_show": True}
    return Source(kind=sources.IMAGE, file=file, title=file.name, text=text, data=data)


async def _screened(
    turn: TurnRequest, buffer: ReplyBuffer, row: Source, is_new: bool
) -> Source | None:
    """An image is judged by its words. Pixels cannot be redacted, so then only words are sent."""
    user, policy, kind = turn.user, turn.policy, Case.Kind.MESSAGE
    with buffer.timing("moderation"):
        verdict = await checks.document(
            policy, row.text, asker=user.pk, second=turn.second_opinion()
        )
    case = None
    if cases.needs_review(verdict) and turn.leaf and row.file:
        attempt = turn.reply_id if is_new else None
        case = await query(cases.of_image, user, policy, row.file.pk, verdict, attempt, turn.leaf)
    if verdict.blocked and not (case and case.is_cleared):
        if not is_new:
            return None
        case = case or await query(cases.of_temporary, user, policy, kind, verdict)
        reason = f"The image “{row.title}” was not sent to the model. {verdict.reason}"
        case_id, appeal = (case.id, case.appeal) if case else (None, None)
        notice = Moderation(action="blocked", reason=reason, case_id=case_id, appeal=appeal)
        buffer.end(Status.BLOCKED, error=reason, moderation=notice)
        raise BlockedError(reason)
    row.data["may_show"], row.text = verdict.text == row.text, verdict.text
    return row
