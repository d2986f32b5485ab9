"""The classifier that a policy names. Each loads once, on a thread of its own."""

import logging
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future
from dataclasses import dataclass, field

from chatapp.llm import embedder
from chatapp.policies.models import Judge, Policy
from safety import Cascade, Classifier, ClassifierError, HeadClassifier, HubClassifier, Moderator
from safety.hub import split_labels

logger = logging.getLogger(__name__)

RETRY_SECONDS = 15.0
_KEPT = 4  # a model that no policy names any more is let go once others have taken its place


@dataclass(frozen=True)
class _Loading:
    result: Future[Moderator] = field(default_factory=Future)
    began: float = field(default_factory=time.monotonic)

    @property
    def is_worth_another_try(self) -> bool:
        failed = self.result.done() and self.result.exception() is not None
        return failed and time.monotonic() - self.began > RETRY_SECONDS


_loadings: OrderedDict[tuple[Judge, str], _Loading] = OrderedDict()  # least recently used first
_lock = threading.Lock()


def moderator(policy: Policy) -> Future[Moderator]:
    """Never blocks. The future fails with ClassifierError if a model cannot be loaded."""
    judge = Judge(policy.classifier)
    key = (judge, policy.classifier_model if judge in (Judge.AFTER, Judge.INSTEAD) else "")
    with _lock:
        if key not in _loadings or _loadings[key].is_worth_another_try:
            _loadings[key] = _Loading()
            result = _loadings[key].result
            result.set_running_or_notify_cancel()  # now no waiter can cancel it for the others
            threading.Thread(target=_load, args=(*key, result), name="load", daemon=True).start()
        _loadings.move_to_end(key)
        if len(_loadings) > _KEPT:
            _loadings.popitem(last=False)
        return _loadings[key].result


def preload() -> list[Future[Moderator]]:
    """Start on the classifiers in use, so that the first message seldom has to wait."""
    return list(map(moderator, Policy.objects.exclude(is_default=False, groups=None)[:_KEPT]))


def _load(judge: Judge, name: str, result: Future[Moderator]) -> None:
    try:
        classifier = _build(judge, name)
        if classifier is not None:
            classifier.score(["Hello."])
    except Exception as error:  # noqa: BLE001 (the future raises it again)
        logger.error("The classifier cannot be loaded: %s", error)
        result.set_exception(ClassifierError(str(error)))
    else:
        result.set_result(Moderator(classifier))


def _build(judge: Judge, name: str) -> Classifier | None:
    if judge == Judge.NONE:
        return None
    if judge == Judge.BUILT_IN:
        return HeadClassifier(embedder.embed_now)
    # Waiting for the embedder also keeps two threads from importing transformers at once.
    first = moderator(Policy(classifier=Judge.BUILT_IN))
    first.exception()
    name, labels = split_labels(name)
    named = HubClassifier(name, labels=labels)
    named.load()
    return Cascade(HeadClassifier(embedder.embed_now), named) if judge == Judge.AFTER else named
