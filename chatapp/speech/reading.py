"""A reply as sound, while it is still being written."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from copy import copy

from chatapp.base.errors import BlockedError, TooLongError
from chatapp.policies.checks import ReplyGuard
from chatapp.policies.models import Policy
from chatapp.policies.opinions import SecondOpinion
from chatapp.speech import runtime
from chatapp.speech.tally import SpeechUsage
from multimodal.speech.encoding import AudioEncoder
from multimodal.speech.model_process import Priority
from multimodal.speech.sentences import SentenceSplitter
from multimodal.speech.synthesizer import Synthesizer
from safety import OutputMode

MAX_CHARACTERS = 200_000
_AHEAD_SECONDS = 12  # made but not yet heard: what lies further may never be wanted


class ReadAloud:
    def __init__(
        self, policy: Policy, voice: Synthesizer, tally: SpeechUsage, second: SecondOpinion
    ) -> None:
        # What has been heard cannot be withdrawn, so each sentence waits for its verdict.
        self._policy = copy(policy)
        self._policy.output_mode = OutputMode.HOLD
        self._voice, self._tally, self._second = voice, tally, second
        self._unread: asyncio.Queue[str | None] = asyncio.Queue()
        self._length = 0

    def add(self, text: str) -> None:
        self._length += len(text)
        if self._length > MAX_CHARACTERS:
            raise TooLongError(f"At most {MAX_CHARACTERS:,} characters can be read aloud.")
        if text:
            self._unread.put_nowait(text)

    def finish(self) -> None:
        self._unread.put_nowait(None)

    async def sound(self) -> AsyncGenerator[bytes]:
        encoder = await asyncio.to_thread(AudioEncoder, "pcm")
        heard_until = 0.0
        async with aclosing(
            runtime.sounds(self._voice, self._passed(), Priority.AWAITED)
        ) as sounds:
            async for sound in sounds:
                yield await asyncio.to_thread(encoder.add, sound)
                heard_until = max(heard_until, time.monotonic()) + sound.seconds
                await asyncio.sleep(heard_until - _AHEAD_SECONDS - time.monotonic())

    async def _passed(self) -> AsyncGenerator[str]:
        guard, prose = await ReplyGuard.open(self._policy, self._second), SentenceSplitter()
        text: str | None = ""
        while text is not None:
            text = await self._unread.get()
            for sentence in await asyncio.to_thread(prose.feed, text or "\n"):
                self._tally.add(runtime.tokens_of(sentence))
                yield _unless_blocked(guard, await guard.feed(f"{sentence}\n"))
        yield _unless_blocked(guard, await guard.finish())


def _unless_blocked(guard: ReplyGuard, text: str) -> str:
    if guard.blocked:
        raise BlockedError("Your policy does not let the rest of this reply be read aloud.")
    return text
