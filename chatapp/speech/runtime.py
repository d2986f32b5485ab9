"""The installation's speech models. Each loads on first use, and leaves memory when idle."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from django.conf import settings

from chatapp.base import hardware
from chatapp.base.errors import InvalidError, UnavailableError
from multimodal.speech.clauses import ClauseSplitter
from multimodal.speech.encoding import Waveform
from multimodal.speech.errors import AudioError, SpeechModelError
from multimodal.speech.model_process import Priority
from multimodal.speech.synthesizer import Synthesizer
from multimodal.speech.transcriber import Transcriber

WHISPER = "openai/whisper-base"
WHISPER_ON_A_GPU = "openai/whisper-small"
VOICE = "en_US-ljspeech-medium"

_MOST_THREADS = 4
_CHARACTERS_A_TOKEN = 4
_BETWEEN_SENTENCES = 0.2  # seconds


@cache
def transcriber() -> Transcriber:
    machine = hardware.detect()
    model = settings.CONFIG.whisper_model or (WHISPER_ON_A_GPU if machine.gpu_memory else WHISPER)
    return Transcriber(model, min(settings.CONFIG.threads or machine.cores, _MOST_THREADS))


@cache
def speakers() -> list[Synthesizer]:
    """The default comes first."""
    return [Synthesizer(voice) for voice in settings.CONFIG.voices or [VOICE]]


def speaker(name: str) -> Synthesizer:
    return next((each for each in speakers() if each.name == name), speakers()[0])


def tokens_of(text: str) -> int:
    """What saying it costs under a plan."""
    return -(-len(text) // _CHARACTERS_A_TOKEN)


async def sounds(
    voice: Synthesizer, sentences: AsyncIterable[str], priority: Priority
) -> AsyncGenerator[Waveform]:
    pieces = ClauseSplitter()
    async for sentence in sentences:
        for piece in pieces.of(sentence):
            sound = await asyncio.wrap_future(voice.say(piece, priority))
            rest = 0 if piece.endswith(",") else round(_BETWEEN_SENTENCES * sound.rate)
            yield Waveform(np.pad(sound.samples, (0, rest)), sound.rate)


@contextmanager
def refusing() -> Iterator[None]:
    """Turns the library's errors into the app's."""
    try:
        yield
    except AudioError as error:
        raise InvalidError(str(error)) from error
    except SpeechModelError as error:
        raise UnavailableError(str(error)) from error
