"""From a microphone's sound to text, while the person is still speaking."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

import numpy as np

from chatapp.base.errors import InvalidError, TooLongError
from chatapp.speech.events import VoiceEvent, VoiceHeard, VoiceSignal
from chatapp.speech.tally import SpeechUsage
from multimodal.speech.model_process import Priority
from multimodal.speech.phrases import Phrase, PhraseDetector
from multimodal.speech.transcriber import Transcriber
from multimodal.speech.transcripts import Transcript

END_OF_SPEECH = 0.9  # seconds of quiet
LONGEST_BACKLOG = 600  # seconds of speech that wait for the model
_DICTATED_PHRASE = 12  # seconds; until then the text is revised, since context improves it
_PARTIAL_EVERY = 1.0  # seconds of new speech


class Listening:
    """`hear` keeps up with the microphone, and `transcribe` follows as fast as the model can.

    Hands-free, each utterance ends at a pause. A dictation is one utterance, ended by `finish`.
    """

    def __init__(
        self,
        model: Transcriber,
        emit: Callable[[VoiceEvent], Awaitable[None]],
        tally: SpeechUsage,
        *,
        hands_free: bool,
    ) -> None:
        self._model, self._emit, self._tally, self._hands_free = model, emit, tally, hands_free
        self._phrases = PhraseDetector(END_OF_SPEECH, 0 if hands_free else _DICTATED_PHRASE)
        self._ended: deque[Phrase] = deque()
        self._current: Phrase | None = None
        self._is_paused = self._is_finished = False
        self._news = asyncio.Event()
        self._latest = (0.0, 0.0), Transcript("", [])  # the last phrase transcribed, by its times

    async def hear(self, sound: bytes) -> None:
        if len(sound) % 2:
            raise InvalidError("Sound must come in whole samples of 16 bits.")
        samples = (np.frombuffer(sound, "<i2") / 32768).astype(np.float32)
        ended = await asyncio.to_thread(self._phrases.feed, samples)
        was_speaking = self._current is not None
        self._ended.extend(ended)
        self._current, self._is_paused = self._phrases.current, self._phrases.is_paused
        self._news.set()
        if sum(phrase.end - phrase.start for phrase in self._ended) > LONGEST_BACKLOG:
            raise TooLongError(f"Transcription has fallen {LONGEST_BACKLOG // 60} minutes behind.")
        if not was_speaking and (ended or self._current):
            await self._emit(VoiceSignal(type="speech"))
        if ended and not self._current:
            await self._emit(VoiceSignal(type="pause"))

    def finish(self) -> None:
        self._ended.extend(self._phrases.finish())
        self._current, self._is_finished = None, True
        self._news.set()

    async def transcribe(self) -> None:
        """Returns when all that came before `finish` has been sent as text."""
        settled: list[str] = []
        while True:
            if self._ended:
                heard = await self._heard(self._ended.popleft(), Priority.AWAITED)
                self._tally.add(heard.tokens)
                settled.append(heard.text)
                await self._send(settled, final=False)
            elif self._is_finished:
                return await self._send(settled, final=True)
            elif self._hands_free and settled and not self._current:
                await self._send(settled, final=True)
                settled = []
            elif (phrase := self._current) and self._is_worth_a_look(phrase):
                priority = Priority.AWAITED if self._is_paused else Priority.SOON
                heard = await self._heard(phrase, priority)
                await self._send([*settled, heard.text], final=False)
            else:
                self._news.clear()
                await self._news.wait()

    def _is_worth_a_look(self, phrase: Phrase) -> bool:
        """A pause may be the end, and then the text is ready by the time that is certain.

        Hands-free, nothing else is transcribed: the model must be free when that pause comes.
        """
        (start, end), _ = self._latest
        new = phrase.end - (end if start == phrase.start else phrase.start)
        return new > 0 if self._is_paused else new >= _PARTIAL_EVERY and not self._hands_free

    async def _heard(self, phrase: Phrase, priority: Priority) -> Transcript:
        if self._latest[0] != (times := (phrase.start, phrase.end)):
            transcript = await asyncio.wrap_future(self._model.transcribe(phrase, priority))
            self._latest = times, transcript
        return self._latest[1]

    async def _send(self, texts: list[str], *, final: bool) -> None:
        await self._emit(VoiceHeard(text="".join(texts).strip(), final=final))
