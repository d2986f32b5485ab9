"""All that shapes an answer besides its question. Answers are shared only within one scope."""

import hashlib
import json
from collections.abc import Iterable, Sequence

from chatapp.answers.models import PublishedQuestion
from chatapp.conversations.values import ReplySettings
from chatapp.knowledge.models import Entry, File, Source
from chatapp.policies.models import Policy


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def scope(
    model: str,
    policy: Policy,
    instructions: str = "",
    settings: ReplySettings | None = None,
    sources: Sequence[Source] = (),
) -> str:
    """`sources` come from a search made just now, so a lost or changed file changes the scope."""
    sampling = settings.chosen() if settings else {}
    sampling.pop("model", None)  # what was asked for; `model` is what answers
    knowledge = [(row.file_id, row.kind, row.text) for row in sources]
    return digest(model, policy.fingerprint, instructions, sampling, *knowledge)


def knowledge_version(published: PublishedQuestion) -> str:
    return knowledge_versions([published])[published]


def knowledge_versions(questions: Iterable[PublishedQuestion]) -> dict[PublishedQuestion, str]:
    """A file's text changes only with its revision, so ids and revisions stand for the content."""
    base_ids = {published: published.base_id for published in questions}
    contents = {key: digest(key, files_of(key), *_revised(key)) for key in set(base_ids.values())}
    return {
        published: digest(published.question, published.source, contents[base_id])
        for published, base_id in base_ids.items()
    }


def _revised(base_id: str | None) -> list[tuple[str, int]]:
    if base_id is None:
        return []
    entries = Entry.objects.filter(base=base_id, file__revision__gt=0)
    return list(entries.order_by("pk").values_list("file", "file__revision"))


def files_of(base_id: str | None) -> list[str]:
    if base_id is None:
        return []
    entries = Entry.objects.filter(base=base_id, file__status=File.Status.READY)
    return list(entries.order_by("pk").values_list("file", flat=True))
