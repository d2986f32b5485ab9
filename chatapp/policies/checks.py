"""Judging text by a policy, off the event loop, and what happens when the classifier fails."""

import asyncio
import hashlib
import json
import logging
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self, TypeVar

from chatapp.base.errors import UnavailableError
from chatapp.base.text import storable
from chatapp.policies import classifiers
from chatapp.policies.models import Policy
from safety import ClassifierError, Moderator, OutputGuard, OutputMode, Verdict

logger = logging.getLogger(__name__)

R = TypeVar("R")

CONTEXT_TURNS = 4
_REMEMBERED = 8192
_WITHOUT_MODEL = Moderator(None)

# Enough threads that a few long documents do not hold up everyone's short messages.
_pool = ThreadPoolExecutor(max_workers=16, thread_name_prefix="moderation")
# Programs and temporary chats send their whole history with each message. Only in memory, by
# digest, and without the text unless it was redacted.
_verdicts: OrderedDict[bytes, Verdict] = OrderedDict()


def scan(policy: Policy, text: str) -> Verdict:
    """Word lists, secrets and personal data. It needs no model, so it neither waits nor fails."""
    return _WITHOUT_MODEL.check_message(text, policy.rules)


def redacted_json(policy: Policy, value: Any) -> Any:
    """With each of its strings as `scan` leaves it."""
    if isinstance(value, dict):
        return {storable(key): redacted_json(policy, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [redacted_json(policy, inner) for inner in value]
    return scan(policy, storable(value)).text if isinstance(value, str) else value


def is_loading(policy: Policy) -> bool:
    return not classifiers.moderator(policy).done()


async def message(
    policy: Policy, text: str, earlier: Sequence[str] = (), *, asker: int | None = None
) -> Verdict:
    """With an `asker`, the verdict is kept for them alone, as its speed would betray it."""
    recent = list(earlier[-CONTEXT_TURNS:])
    return await _judged(
        policy, text, recent, asker, lambda judge: judge.check_message(text, policy.rules, recent)
    )


async def document(policy: Policy, text: str, *, asker: int | None = None) -> Verdict:
    """For text that the person did not write, such as a passage or a tool's result."""
    return await _judged(
        policy, text, None, asker, lambda judge: judge.check_document(text, policy.rules)
    )


async def _judged(
    policy: Policy,
    text: str,
    context: Sequence[str] | None,
    asker: int | None,
    check: Callable[[Moderator], Verdict],
) -> Verdict:
    key = hashlib.sha256(json.dumps([asker, policy.fingerprint, text, context]).encode()).digest()
    if known := _verdicts.get(key):
        return replace(known, text=known.text or text)
    try:
        moderator = await _moderator(policy)
        verdict = await _run(lambda: check(moderator))
    except ClassifierError as error:
        _refuse_unless_open(policy, error)
        return await scanned(policy, text)
    if asker is not None:
        _verdicts[key] = replace(verdict, text="") if verdict.text == text else verdict
        if len(_verdicts) > _REMEMBERED:
            _verdicts.popitem(last=False)
    return verdict


async def scanned(policy: Policy, text: str) -> Verdict:
    return await _run(lambda: scan(policy, text))


class ReplyGuard:
    """Takes a reply piece by piece, and returns what may be shown."""

    def __init__(self, policy: Policy, moderator: Moderator) -> None:
        self._policy = policy
        self._guard = OutputGuard(moderator, policy.rules, OutputMode(policy.output_mode))

    @classmethod
    async def open(cls, policy: Policy) -> Self:
        try:
            return cls(policy, await _moderator(policy))
        except ClassifierError as error:
            _refuse_unless_open(policy, error)
            return cls(policy, _WITHOUT_MODEL)

    @property
    def blocked(self) -> bool:
        return self._guard.blocked

    @property
    def verdict(self) -> Verdict:
        return self._guard.verdict

    async def feed(self, delta: str) -> str:
        text = self.scan(delta) + await self.review()
        return "" if self.blocked else text

    def scan(self, delta: str) -> str:
        """The first half of `feed`: what needs no classifier."""
        return self._guard.feed(delta)

    async def review(self) -> str:
        """The second half: the classifier reads what is due."""
        return await self._judge(self._guard.check) if self._guard.due else ""

    async def finish(self) -> str:
        return await self._judge(self._guard.finish)

    async def _judge(self, step: Callable[[], str]) -> str:
        try:
            return await _run(step)
        except ClassifierError as error:
            _refuse_unless_open(self._policy, error)
            self._guard.skip_classifier()
            return await _run(step)


async def _moderator(policy: Policy) -> Moderator:
    loading = classifiers.moderator(policy)
    return loading.result() if loading.done() else await asyncio.wrap_future(loading)


async def _run(check: Callable[[], R]) -> R:
    return await asyncio.get_running_loop().run_in_executor(_pool, check)


def _refuse_unless_open(policy: Policy, error: ClassifierError) -> None:
    logger.warning("The classifier of the policy %r failed: %s", policy.name, error)
    if not policy.fail_open:
        raise UnavailableError(
            "Moderation is not working, so this cannot be answered now. Try again, and if it "
            "lasts tell your admin: the log has the cause."
        ) from error
