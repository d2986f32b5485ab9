"""Judging text by a policy, off the event loop, and what happens when the classifier fails."""

import asyncio
import hashlib
import json
import logging
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self, TypeVar

from chatapp.base.errors import UnavailableError
from chatapp.base.text import storable
from chatapp.llm import embedder
from chatapp.policies import classifiers
from chatapp.policies.models import Judge, Policy
from chatapp.policies.opinions import SecondOpinion
from retrieval import loading
from safety import (
    ClassifierError,
    Doubt,
    Moderator,
    Opinions,
    OutputGuard,
    OutputMode,
    Reading,
    Verdict,
)

logger = logging.getLogger(__name__)

R = TypeVar("R")

CONTEXT_TURNS = 4
_REMEMBERED = 8192
_DOCUMENTS_AT_ONCE = 4  # of one call, so that a whole file leaves threads for messages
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
    policy: Policy,
    text: str,
    earlier: Sequence[str] = (),
    *,
    asker: int | None = None,
    second: SecondOpinion | None = None,
) -> Verdict:
    """With an `asker`, the verdict is kept for them alone, as its speed would betray it."""
    key = _key(policy, asker, text, list(earlier[-CONTEXT_TURNS:]))
    if known := _recalled(key, text):
        return known
    reading = await read_message(policy, text, earlier)
    if second and _for_the_judge(policy, reading.doubts) and reading.verdict().blocked:
        second.grant_hearing()
    return _kept(policy, key, text, reading, await _opinions(policy, reading.doubts, second))


async def read_message(policy: Policy, text: str, earlier: Sequence[str] = ()) -> Reading:
    """The first half of `message`: what needs no judge."""
    recent = earlier[-CONTEXT_TURNS:]
    return await _read(policy, lambda reader: reader.read_message(text, policy.rules, recent))


async def settled(policy: Policy, reading: Reading, second: SecondOpinion) -> Verdict:
    """The second half."""
    return reading.verdict(await _opinions(policy, reading.doubts, second))


async def document(
    policy: Policy, text: str, *, asker: int | None = None, second: SecondOpinion | None = None
) -> Verdict:
    """For text that the person did not write, such as a passage or a tool's result."""
    return (await documents(policy, [text], asker=asker, second=second))[0]


async def documents(
    policy: Policy,
    texts: Sequence[str],
    *,
    asker: int | None = None,
    second: SecondOpinion | None = None,
) -> list[Verdict]:
    """However many there are, the judge is asked once, about the gravest doubts among them all."""
    keys = {text: _key(policy, asker, text, None) for text in texts}
    verdicts = {text: known for text, key in keys.items() if (known := _recalled(key, text))}
    unread = [text for text in keys if text not in verdicts]
    places = asyncio.Semaphore(_DOCUMENTS_AT_ONCE)

    async def read(text: str) -> Reading:
        async with places:
            return await _read(policy, lambda reader: reader.read_document(text, policy.rules))

    readings = await asyncio.gather(*map(read, unread))
    doubts = {doubt: score for each in readings for doubt, score in each.doubts.items()}
    opinions = await _opinions(policy, sorted(doubts, key=lambda doubt: -doubts[doubt]), second)
    for text, reading in zip(unread, readings, strict=True):
        verdicts[text] = _kept(policy, keys[text], text, reading, opinions)
    return [verdicts[text] for text in texts]


async def _read(policy: Policy, read: Callable[[Moderator], Reading]) -> Reading:
    try:
        moderator = await _moderator(policy)
        return await _run(lambda: read(moderator))
    except ClassifierError as error:
        _refuse_unless_open(policy, error)
        return await _run(lambda: read(_WITHOUT_MODEL))


def _for_the_judge(policy: Policy, doubts: Collection[Doubt]) -> Collection[Doubt]:
    """An admin who named a model has chosen their own second opinion."""
    return doubts if policy.classifier == Judge.BUILT_IN else ()


async def _opinions(
    policy: Policy, doubts: Collection[Doubt], second: SecondOpinion | None
) -> Opinions:
    return await second.on(doubts) if second and _for_the_judge(policy, doubts) else {}


def _key(policy: Policy, asker: int | None, text: str, context: list[str] | None) -> bytes | None:
    if asker is None:
        return None
    return hashlib.sha256(json.dumps([asker, policy.fingerprint, text, context]).encode()).digest()


def _recalled(key: bytes | None, text: str) -> Verdict | None:
    known = _verdicts.get(key) if key else None
    return known and replace(known, text=known.text or text)


def _kept(
    policy: Policy, key: bytes | None, text: str, reading: Reading, opinions: Opinions
) -> Verdict:
    """Unless the classifier failed or a doubt is open, since another try may then do better."""
    verdict = reading.verdict(opinions)
    doubts = _for_the_judge(policy, reading.doubts)
    is_final = all(opinions.get(doubt) is not None for doubt in doubts)
    if key and is_final and reading.is_classified:
        _verdicts[key] = replace(verdict, text="") if verdict.text == text else verdict
        if len(_verdicts) > _REMEMBERED:
            _verdicts.popitem(last=False)
    return verdict


async def scanned(policy: Policy, text: str) -> Verdict:
    return await _run(lambda: scan(policy, text))


class ReplyGuard:
    """Takes a reply piece by piece, and returns what may be shown."""

    def __init__(self, policy: Policy, moderator: Moderator, second: SecondOpinion | None) -> None:
        self._policy, self._second = policy, second
        self._guard = OutputGuard(moderator, policy.rules, OutputMode(policy.output_mode))

    @classmethod
    async def open(cls, policy: Policy, second: SecondOpinion | None = None) -> Self:
        try:
            return cls(policy, await _moderator(policy), second)
        except ClassifierError as error:
            _refuse_unless_open(policy, error)
            return cls(policy, _WITHOUT_MODEL, None)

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
        return await self._judge(final=False) if self._guard.due else ""

    async def finish(self) -> str:
        return await self._judge(final=True)

    async def _judge(self, *, final: bool) -> str:
        step = self._guard.finish if final else self._guard.check
        try:
            doubts = await _run(lambda: self._guard.doubts(final=final))
            if self._second:  # a long reply has many parts, and each has taken longer to write
                self._second.renew()
            opinions = await _opinions(self._policy, doubts, self._second)
            return await _run(lambda: step(opinions))
        except ClassifierError as error:
            _refuse_unless_open(self._policy, error)
            self._guard.skip_classifier()
            return await _run(step)


async def _moderator(policy: Policy) -> Moderator:
    loaded = classifiers.moderator(policy)
    return loaded.result() if loaded.done() else await asyncio.wrap_future(loaded)


async def _run(check: Callable[[], R]) -> R:
    return await asyncio.get_running_loop().run_in_executor(_pool, check)


def _refuse_unless_open(policy: Policy, error: ClassifierError) -> None:
    logger.warning("The classifier of the policy %r failed: %s", policy.name, error)
    if policy.fail_open:
        return
    advice = "Try again, and if it lasts tell your admin: the log has the cause."
    name = embedder.default.model_name
    if policy.classifier in (Judge.BUILT_IN, Judge.AFTER) and loading.is_missing(name):
        advice = f"Tell your admin that its model, {name}, is missing. {loading.how_to_get(name)}"
    refusal = f"Moderation is not working, so this cannot be answered now. {advice}"
    raise UnavailableError(refusal) from error
