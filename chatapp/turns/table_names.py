"""Stage: tell a model that may call Python by itself what the tables in its folder are named.

The names are stored with the message, so the prompt only grows and a file's are given once.
"""

from collections import defaultdict
from dataclasses import replace

from django.db import transaction

from chatapp.base.database import query
from chatapp.conversations.models import Message
from chatapp.knowledge import sources
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.policies import checks
from chatapp.tools import interpreter, program_files, toolbox
from chatapp.turns.request import TurnRequest


async def tell(turn: TurnRequest, model: ModelCard) -> TurnRequest:
    if not any(row.file_id for row in turn.sources):
        return turn
    rows = []
    for file, names in (await query(_names, turn, model)).items():
        text = f"(In Python's folder, these are tables of my files: {', '.join(map(repr, names))}.)"
        if not (verdict := await checks.scanned(turn.policy, text)).blocked:
            rows.append(Source(kind=sources.NOTICE, file=file, text=verdict.text))
    if turn.leaf and rows:
        rows = await query(_keep, turn.leaf, rows)
    return replace(turn, sources=[*turn.sources, *rows])


def _names(turn: TurnRequest, model: ModelCard) -> dict[File, list[str]]:
    """Only of files that the message tells of, since a knowledge base may have hundreds."""
    offered = toolbox.for_reply(turn.policy, model, turn.settings.tool).offered
    if all(tool.function.name != interpreter.Interpreter.function.name for tool in offered):
        return {}
    told_of = {row.file_id for row in turn.sources if row.file_id}
    given = program_files.of_chat(turn.user, turn.leaf, turn.file_ids, turn.base_ids, "", told_of)
    tables = [
        (n, each) for n, each in given.named.items() if each.table and each.file.pk in told_of
    ]
    names = defaultdict(list)
    for name, each in tables[: interpreter.MOST_NAMES]:
        names[each.file].append(name)
    return names


@transaction.atomic
def _keep(message: Message, rows: list[Source]) -> list[Source]:
    """In the place of those of an earlier try."""
    message.sources.filter(kind=sources.NOTICE).exclude(file=None).delete()
    return sources.keep(message.id, rows)
