"""All that shapes an answer besides its question. Answers are shared only within one scope."""

import hashlib
import json
from collections.abc import Sequence

from chatapp.answers.models import PublishedQuestion
from chatapp.conversations.values import ReplySettings
from chatapp.history.models import Material
from chatapp.policies.models import Policy


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def scope(
    model: str,
    policy: Policy,
    instructions: str = "",
    settings: ReplySettings | None = None,
    materials: Sequence[Material] = (),
) -> str:
    """`materials` come from a search made just now, so a lost or changed file changes the scope."""
    sampling = settings.chosen() if settings else {}
    sampling.pop("model", None)  # what was asked for; `model` is what answers
    knowledge = [(row.file_id, row.kind, row.text) for row in materials]
    return digest(model, policy.fingerprint, instructions, sampling, *knowledge)


def knowledge_version(published: PublishedQuestion) -> str:
    return digest(published.question, published.source)
