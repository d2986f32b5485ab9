"""The small model that checks citations, and the check that it must pass first."""

import hashlib
import logging
import threading

from django.conf import settings

from chatapp.catalog import judges
from chatapp.judge.models import Trial
from chatapp.judge.questions.support import QUESTION
from retrieval.support.entailment import DEFAULT_MODEL, Entailment
from retrieval.support.verdicts import Read, verdict
from retrieval.support.windows import Passage

logger = logging.getLogger(__name__)

_MISSED = 0.5  # of the true examples: what it doubts is only passed on

_name = settings.CONFIG.citation_model or ("off" if judges.is_off() else DEFAULT_MODEL)
model = None if _name.lower() == "off" else Entailment(_name)
_checking = threading.Lock()


def is_downloading() -> bool:
    """Asking starts the download, if one is needed."""
    return model is not None and model.fetch()


def trusted() -> Read | None:
    """Blocks for the check, once for each model. Raises EntailmentUnavailableError."""
    if model is None or (folder := model.folder()) is None:
        return None
    mine = {"model_key": hashlib.sha256(bytes(folder)).hexdigest()[:16], "question": QUESTION.name}
    with _checking:
        trial = Trial.objects.filter(version=QUESTION.version, **mine).first()
        if trial is None:
            right, passed = check(model.read)
            result = {"model": _name[:200], "version": QUESTION.version}
            trial, _ = Trial.objects.update_or_create(
                result | {"right": right, "passed": passed},
                model_key=mine["model_key"],
                question=QUESTION.name,
            )
            if not passed:
                logger.warning("%s failed its check, so it will attach no citations.", _name)
    return model.read if trial.passed else None


def check(read: Read) -> tuple[int, bool]:
    """How many of the judge's examples it gets right, and whether that is enough."""
    errors = {True: 0, False: 0}
    for example in QUESTION.examples:
        source, claim = example.material["source"], example.material["claim"]
        said = verdict(read, Passage(source, "notes.md"), source, claim).is_yes
        errors[example.yes] += said != example.yes
    labels = [example.yes for example in QUESTION.examples]
    passed = errors[False] <= QUESTION.false_yes * labels.count(False)
    passed &= errors[True] <= _MISSED * labels.count(True)
    return len(labels) - sum(errors.values()), passed
