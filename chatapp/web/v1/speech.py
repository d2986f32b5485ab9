"""/v1/audio/speech"""

import asyncio
import base64
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from django.http import HttpRequest, HttpResponseBase
from pydantic import BaseModel, Field

from chatapp.catalog import judges
from chatapp.plans.models import Kind
from chatapp.policies import access, programs
from chatapp.speech import runtime
from chatapp.web.v1 import streaming
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.endpoint import endpoint, read
from inference.protocol import MalformedError, Name
from multimodal.speech.encoding import FORMATS, AudioEncoder, FormatName
from multimodal.speech.model_process import Priority
from multimodal.speech.sentences import SentenceSplitter

MAX_CHARACTERS = 4096


class VoiceId(BaseModel):
    id: Name


class SpeechRequest(BaseModel):
    input: str = Field(max_length=MAX_CHARACTERS, description="Of Markdown, the prose is read.")
    model: Name | None = Field(None, description="Ignored: the voice is the model.")
    voice: Name | VoiceId = Field("default", description="An unknown name gets the default voice.")
    response_format: FormatName = "mp3"
    speed: float = Field(1, ge=0.25, le=4)
    stream_format: Literal["audio", "sse"] = "audio"

    @property
    def tokens(self) -> int:
        return runtime.tokens_of(self.input)


@endpoint("POST")
async def create(call: ApiCall, request: HttpRequest) -> HttpResponseBase:
    body = await read(SpeechRequest, request)
    if body.stream_format == "sse":
        return await streaming.respond(_events(call, body))
    return await streaming.stream(_sound(call, body), FORMATS[body.response_format].media_type)


async def _sound(call: ApiCall, body: SpeechRequest) -> AsyncGenerator[bytes]:
    policy = await programs.admit(call.user)
    access.require(policy, "voice")
    voice = runtime.speaker(body.voice if isinstance(body.voice, str) else body.voice.id)

    async def sentences() -> AsyncGenerator[str]:
        # What is judged is what is heard: markup could hide a word from the lists.
        prose = await asyncio.to_thread(SentenceSplitter().feed, f"{body.input}\n")
        if not prose:
            raise MalformedError("input", "it has no words to read, outside code and markup.")
        second = judges.second_opinion(call.user, policy)
        passed = await programs.check_text(call.user, policy, "\n".join(prose), second)
        call.note(prompt_tokens=body.tokens)
        for sentence in passed.splitlines():
            yield sentence

    async with call.metered(Kind.SPEECH, voice.name):
        encoder = await asyncio.to_thread(AudioEncoder, body.response_format, body.speed)
        with runtime.refusing():
            async for sound in runtime.sounds(voice, sentences(), Priority.SOON):
                if data := await asyncio.to_thread(encoder.add, sound):
                    yield data
        rest = await asyncio.to_thread(encoder.finish)
    yield rest


async def _events(call: ApiCall, body: SpeechRequest) -> AsyncGenerator[Json]:
    async with aclosing(_sound(call, body)) as pieces:
        async for piece in pieces:
            yield {"type": "speech.audio.delta", "audio": base64.b64encode(piece).decode()}
    usage = {"input_tokens": body.tokens, "output_tokens": 0, "total_tokens": body.tokens}
    yield {"type": "speech.audio.done", "usage": usage}
