"""/v1/audio/transcriptions"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict, replace
from typing import BinaryIO, Literal, cast

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.http.multipartparser import MultiPartParserError
from pydantic import BaseModel, Field

from chatapp.catalog import judges
from chatapp.plans.models import Kind
from chatapp.policies import access, programs
from chatapp.policies.models import Policy
from chatapp.speech import runtime, subtitles
from chatapp.web.v1 import streaming
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.endpoint import endpoint
from chatapp.web.v1.paging import parse_fields
from inference.client import BadRequestError
from inference.protocol import MalformedError, Name
from multimodal.speech.decoding import Recording
from multimodal.speech.model_process import Priority
from multimodal.speech.transcriber import phrases_of
from multimodal.speech.transcripts import (
    LANGUAGES,
    Segment,
    Timing,
    Transcript,
    TranscriptionOptions,
)

MAX_BYTES = 25 << 20
MAX_SECONDS = 3600


class TranscriptionRequest(BaseModel):
    file: bytes = Field(description="WebM, MP4, Ogg, WAV, MP3 or FLAC: 25 MB and an hour at most.")
    model: Name | None = Field(None, description="Ignored: the installation has one.")
    language: Name | None = Field(None, description="A code such as `de`. Detected if not given.")
    prompt: str | None = Field(None, max_length=4096, description="Names and terms to expect.")
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    temperature: float = Field(0, ge=0, le=1)
    timestamp_granularities: list[Literal["word", "segment"]] = Field([], max_length=10)
    stream: bool = False


@endpoint("POST")
async def create(call: ApiCall, request: HttpRequest) -> HttpResponseBase:
    policy = await programs.admit(call.user)
    access.require(policy, "voice")
    body, file = await asyncio.to_thread(_form, request)
    options = _options(body)
    with runtime.refusing():
        recording = await asyncio.to_thread(Recording, file, MAX_SECONDS)
    transcripts = _transcripts(call, policy, recording, options)
    if body.stream:
        return await streaming.respond(_events(transcripts))
    heard = [each async for each in transcripts]
    return _response(body, heard, recording.seconds)


def _form(request: HttpRequest) -> tuple[TranscriptionRequest, BinaryIO]:
    try:
        form, file = request.POST, request.FILES.get("file")
    except (MultiPartParserError, SuspiciousOperation) as error:
        raise MalformedError("file", f"the form cannot be read: {error}") from error
    if file is None:
        raise MalformedError("file", "send the recording as a file, in multipart/form-data.")
    if (file.size or 0) > MAX_BYTES:
        message = f"A recording can be at most {MAX_BYTES >> 20} MB."
        raise BadRequestError(message, "file", "request_too_large", 413)
    fields: Json = {name: value for name, value in form.items() if value} | {"file": ""}
    name = "timestamp_granularities"
    fields[name] = form.getlist(f"{name}[]") + form.getlist(name)
    return parse_fields(TranscriptionRequest, fields), cast(BinaryIO, file)


def _options(body: TranscriptionRequest) -> TranscriptionOptions:
    language = body.language and re.split("[-_]", body.language.lower())[0]  # of en-GB, say
    if language is not None and language not in LANGUAGES:
        raise MalformedError("language", f"Whisper knows these codes: {', '.join(LANGUAGES)}.")
    timing: Timing = "none"
    if body.response_format not in ("json", "text"):
        timing = "words" if "word" in body.timestamp_granularities else "segments"
    return TranscriptionOptions(language, body.prompt, body.temperature, timing)


async def _transcripts(
    call: ApiCall, policy: Policy, recording: Recording, options: TranscriptionOptions
) -> AsyncGenerator[Transcript]:
    model, phrases, tokens = runtime.transcriber(), phrases_of(recording), 0
    async with call.metered(Kind.TRANSCRIPTION, model.name):
        with runtime.refusing():
            while phrase := await asyncio.to_thread(next, phrases, None):
                heard = await asyncio.wrap_future(model.transcribe(phrase, Priority.SOON, options))
                tokens += heard.tokens
                call.note(completion_tokens=tokens)
                if heard.segments:
                    second = judges.second_opinion(call.user, policy)
                    passed = await programs.check_text(call.user, policy, heard.text, second)
                    yield _redacted(heard, passed)


def _redacted(heard: Transcript, text: str) -> Transcript:
    """Tokens and single words would give away what was taken out."""
    if text == heard.text:
        return heard
    whole = replace(heard.segments[0], end=heard.segments[-1].end, text=text, tokens=[], words=())
    return replace(heard, segments=[whole])


async def _events(transcripts: AsyncGenerator[Transcript]) -> AsyncGenerator[Json]:
    text = ""
    async with aclosing(transcripts):
        async for transcript in transcripts:
            text += (delta := transcript.text if text else transcript.text.lstrip())
            yield {"type": "transcript.text.delta", "delta": delta}
    yield {"type": "transcript.text.done", "text": text}


def _response(
    body: TranscriptionRequest, transcripts: list[Transcript], seconds: float
) -> HttpResponseBase:
    segments = [segment for transcript in transcripts for segment in transcript.segments]
    text = "".join(segment.text for segment in segments).strip()
    answer: Json = {"text": text, "usage": {"type": "duration", "seconds": math.ceil(seconds)}}
    match body.response_format:
        case "text":
            return HttpResponse(f"{text}\n", "text/plain; charset=utf-8")
        case "srt":
            return HttpResponse(subtitles.srt(segments), "text/plain; charset=utf-8")
        case "vtt":
            return HttpResponse(subtitles.vtt(segments), "text/vtt; charset=utf-8")
        case "verbose_json":
            spoken = Counter(each.language for each in transcripts for _ in each.text)
            answer |= {
                "task": "transcribe",
                "language": max(spoken, key=spoken.__getitem__, default=""),
                "duration": round(seconds, 2),
                "segments": [_shown(index, segment) for index, segment in enumerate(segments)],
            }
            if "word" in body.timestamp_granularities:
                answer["words"] = [asdict(word) for segment in segments for word in segment.words]
    return JsonResponse(answer)


def _shown(index: int, segment: Segment) -> Json:
    fields = {name: value for name, value in vars(segment).items() if name != "words"}
    return {"id": index, "seek": round(segment.start * 100), **fields}
