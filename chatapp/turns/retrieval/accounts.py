"""A choice as the rows that are stored with a message: texts, and an account of what they lack."""

from collections.abc import Mapping, Sequence
from typing import Any

from chatapp.base.database import query
from chatapp.base.text import paragraphs
from chatapp.knowledge import coverage, notices, sources
from chatapp.knowledge.models import File, Source
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import parts
from chatapp.turns.retrieval.choosing import Choice
from chatapp.turns.retrieval.evidence import Evidence
from retrieval import language
from retrieval.terms import has_question_mark

_NAMED = 8  # a knowledge base with more files is only counted

Carried = Mapping[str | None, Sequence[Source]]


async def whole_texts(
    turn: TurnRequest, files: Sequence[File], carried: Carried
) -> tuple[list[Source], int]:
    """In the order given, and how many passages the policy withheld."""
    rows, withheld, second = [], 0, turn.second_opinion()
    for file in files:
        if file.pk in carried:
            *texts, account = carried[file.pk]
            withheld += account.data["withheld"]
        else:
            chosen = await query(sources.whole, file)
            texts = await sources.screened(turn.policy, chosen, turn.user.pk, second)
            withheld += len(chosen) - len(texts)
        rows += texts
    return rows, withheld


def as_attached(files: Sequence[File], evidence: Evidence) -> list[File]:
    return [
        *(f for f in evidence.files if f in files),
        *(f for f in files if f not in evidence.files),
    ]


async def rows_of(
    turn: TurnRequest,
    choice: Choice,
    evidence: Evidence,
    shelved: Sequence[File],
    carried: Carried,
    context: int,
) -> list[Source]:
    whole, withheld = await whole_texts(turn, as_attached(choice.whole, evidence), carried)
    others = await sources.screened(turn.policy, choice.rows, turn.user.pk, turn.second_opinion())
    texts = [*whole, *others]
    told = await query(_accounts, turn, choice, evidence, shelved, carried, texts)
    unnamed = len({file.pk for file in shelved} - {row.file_id for row in told})
    trace = {
        "withheld": withheld + len(choice.rows) - len(others),
        "unsearched": choice.search == "down",
        "from_passages": sources.are_passages(texts),
        "found_nothing": choice.search == "nothing",
        "files_skipped": choice.unlisted,
    }
    is_bare = choice.search == "nothing" and not texts
    text = notices.of_search(None if is_bare else choice.search, unnamed)
    if is_bare:
        text = paragraphs([text, notices.of_unanswered(choice.language)])
    if foreign := _language_of(turn.question, choice) if texts else "":
        text = paragraphs([text, notices.of_language(foreign)])
    elif texts:
        returns = await query(_returns_to_english, turn, choice)
        text = paragraphs([text, notices.IN_ENGLISH * returns])
    data = {"trace": trace, "context": context, "is_bare": is_bare, "files": len(told)}
    data |= {"language": foreign} if choice.is_sought else {sources.DOUBT: ""}
    return [*texts, *told, Source(kind=sources.PLAN, text=text, data=data)]


def _language_of(message: str, choice: Choice) -> str:
    """Of a question that is not in English. A command, such as to proofread, gets none."""
    is_answered = choice.search == "found" or any(r.kind == sources.QUERY for r in choice.rows)
    # An English question may be mostly a foreign term, which only the model sees through.
    if choice.language == "English" or not (is_answered or has_question_mark(message)):
        return ""
    if choice.language and language.is_in(message, choice.language):
        return choice.language
    return notices.OWN_LANGUAGE if language.is_other_than_english(message) else ""


def _returns_to_english(turn: TurnRequest, choice: Choice) -> bool:
    """After an earlier message of the chat was told to be answered in another language."""
    if turn.leaf is None or turn.leaf.parent_id is None:
        return False
    plans = Source.objects.filter(
        message__conversation=turn.leaf.conversation_id, kind=sources.PLAN
    )
    if not any(data.get("language") for data in plans.values_list("data", flat=True)):
        return False
    return choice.language in ("", "English") and language.is_in(turn.question, "English")


def trace_of(rows: Sequence[Source]) -> dict[str, Any]:
    plans = (row.data["trace"] for row in rows if row.kind == sources.PLAN)
    noted: dict[str, Any] = next(plans, {})
    gaps = parts.gaps_in(rows)
    skipped = noted.get("files_skipped", 0) + gaps.get("files_skipped", 0)
    return {**noted, **gaps, "files_skipped": skipped, "coverage": coverage.of(rows)}


def to_rewrite(rows: Sequence[Source]) -> list[File]:
    return [row.file for row in rows if row.file_id and row.data.get("rewrite") and row.file]


def _accounts(
    turn: TurnRequest,
    choice: Choice,
    evidence: Evidence,
    shelved: Sequence[File],
    carried: Carried,
    texts: Sequence[Source],
) -> list[Source]:
    if choice.to_rewrite:
        return [
            coverage.told(file, notices.REWRITTEN, rewrite=True, length=choice.length)
            for file in choice.to_rewrite
        ]
    drawn_on = [*choice.whole, *(row.file for row in choice.rows if row.file)]
    told = []
    for file in (files := dict.fromkeys([*evidence.files, *drawn_on])):
        own = [row for row in texts if row.file_id == file.pk]
        if file.status != File.Status.READY or not file.tokens:
            told.append(coverage.told(file, notices.UNREADABLE))
        elif file not in choice.whole:
            told.append(coverage.account(file, own, is_exhausted=file in choice.read_through))
        elif file.pk in carried:
            before = carried[file.pk][-1]
            told.append(coverage.told(file, before.text, **before.data))
        else:
            told.append(_of_whole(turn, file, own))
    if len(shelved) <= _NAMED:
        told += [coverage.told(file, notices.NOT_SHOWN) for file in shelved if file not in files]
    return told


def _of_whole(turn: TurnRequest, file: File, texts: Sequence[Source]) -> Source:
    """With what later messages need to show it again."""
    account = coverage.account(file, texts, is_exhausted=True)
    account.data |= {
        sources.HOLDER: turn.leaf and str(turn.leaf.id),
        "policy": turn.policy.fingerprint,
        "withheld": file.passages.count() - len(texts),
    }
    return account
