"""Whether a model chooses tools unasked: by the admin's word, by its published measure, or by a
short check that it takes once, after its first reply.

The check's cases, in choosing.jsonl, are model-written and model-labelled.
"""

import hashlib
import json
import time
from dataclasses import asdict, dataclass
from functools import cache
from operator import truediv
from pathlib import Path

from django.db import transaction

from chatapp.base.text import storable
from chatapp.catalog import judges
from chatapp.judge.trials import key_of
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from chatapp.tools import measure
from chatapp.tools.models import ToolSettings
from inference.client import EngineError, OverloadedError, UnavailableError
from inference.protocol import Function

CHECK = "tools.check_choice"

_CASES = Path(__file__).with_suffix(".jsonl")
_RETRY_SECONDS = 6 * 3600  # after an error


@dataclass(frozen=True)
class Score:
    model: str
    passed: bool
    detail: str  # for admins
    retry_at: float | None = None


def _measured(model: str, right: tuple[int, int], needless: tuple[int, int]) -> Score:
    """Each is a count, and the number of cases."""
    detail = "{} of {} calls right, and {} of {} needless, in the benchmark".format(
        *right, *needless
    )
    return Score(model, measure.passes(truediv(*right), truediv(*needless)), detail)


# From `python -m benchmarks.tools`, as docs/results.md gives them.
MEASURED = {
    score.model: score
    for score in (
        _measured("HuggingFaceTB/SmolLM2-360M-Instruct", (11, 30), (9, 30)),
        _measured("HuggingFaceTB/SmolLM2-1.7B-Instruct", (27, 30), (28, 30)),
        _measured("ibm-granite/granite-4.0-350m", (27, 30), (12, 30)),
        _measured("HuggingFaceTB/SmolLM3-3B", (21, 21), (5, 30)),
    )
}


def has_passed(model: ModelCard, chosen: ToolSettings) -> bool:
    score = _score(model, chosen) if chosen.follows_measure else None
    return score is not None and score.passed


def is_due(model: ModelCard, chosen: ToolSettings) -> bool:
    """For its check. An admin who has turned the judge off wants no such work."""
    if judges.is_off() or not chosen.follows_measure or chosen.is_automatic(model.id):
        return False
    score = _score(model, chosen)
    return score is None or (score.retry_at is not None and score.retry_at < time.time())


def scores(chosen: ToolSettings) -> list[Score]:
    own = [Score(**kept) for key, kept in chosen.checks.items() if key.endswith(_version())]
    return [*own, *MEASURED.values()]


def check(model: ModelCard) -> None:
    """It waits for an idle engine, and raises if that is down or full."""
    try:
        score = engine.run(lambda _: _tried(model))
    except (UnavailableError, OverloadedError):
        raise
    except EngineError as error:
        detail = f"it could not be checked: {storable(str(error))[:300]}"
        score = Score(model.id, False, detail, time.time() + _RETRY_SECONDS)
    with transaction.atomic():
        row, _ = ToolSettings.objects.select_for_update().get_or_create(pk=1)
        others = {key: kept for key, kept in row.checks.items() if kept["model"] != model.id}
        row.checks = others | {_key(model): asdict(score)}
        row.save(update_fields=["checks"])


@cache
def cases() -> list[measure.Case]:
    found = []
    for row in map(json.loads, _CASES.read_bytes().splitlines()):
        types = {name: {"type": kind} for name, kind in row["takes"].items()}
        parameters = {"type": "object", "properties": types, "required": list(types)}
        function = Function(name=row["name"], description=row["does"], parameters=parameters)
        found.append(measure.Case(row["name"], row["message"], function, row.get("accepted")))
    return found


async def _tried(model: ModelCard) -> Score:
    """It ends as soon as the model cannot pass, which for most small ones is early."""
    client, each = engine.client_for(model), len(cases()) // 2
    wrong = needless = asked = 0
    passed = True
    while passed and asked < len(cases()):
        case, asked = cases()[asked], asked + 1
        call = await measure.call_for(client, case, model=model.id, priority=engine.IDLE_PRIORITY)
        if case.accepted is None:
            needless += call is not None
        else:
            wrong += not measure.is_right(call or "", case.accepted)
        passed = measure.passes((each - wrong) / each, needless / each)
    detail = f"{wrong} wrong or missing and {needless} needless calls, in {asked} cases here"
    return Score(model.id, passed, detail)


def _score(model: ModelCard, chosen: ToolSettings) -> Score | None:
    kept = chosen.checks.get(_key(model))
    return MEASURED.get(model.id) or (Score(**kept) if kept else None)


def _key(model: ModelCard) -> str:
    return f"{key_of(model)} {_version()}"


@cache
def _version() -> str:
    return hashlib.sha256(_CASES.read_bytes()).hexdigest()[:8]
