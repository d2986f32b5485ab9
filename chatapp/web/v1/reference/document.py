"""The OpenAPI document. Its request schemas are the ones that the routes parse with."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from chatapp.web.v1.chunks import Json
from chatapp.web.v1.embeddings import EmbeddingRequest
from chatapp.web.v1.moderations import ModerationRequest
from chatapp.web.v1.reference import answers, stored
from chatapp.web.v1.speech import SpeechRequest
from chatapp.web.v1.transcriptions import TranscriptionRequest
from inference.protocol import ChatRequest, CompletionRequest

_INTRODUCTION = """\
OpenAI's clients work with the server below as their base URL.
The model name `default` always works. Your plan's limits and your policy's moderation apply.

To try a route here, give your key under **Authorize**.
"""
_STREAMS = (
    " With `stream`, the answer is server-sent events that end with `data: [DONE]`."
    " A reply that the policy blocks ends with the `finish_reason` `content_filter`."
)
_ERRORS = {
    400: "The request is invalid, too long for the context, or blocked by the policy.",
    401: "The key is missing or not valid.",
    403: "The policy does not allow it.",
    404: "There is no such model.",
    429: "A limit is reached. `Retry-After` gives the seconds to wait.",
    503: "The model or the classifier is not available.",
}
_HEADERS = {
    f"x-ratelimit-{figure}-{unit}": {"description": f"{meaning} {span}.", "schema": {"type": kind}}
    for unit, span in (("requests", "requests this minute"), ("tokens", "tokens this day"))
    for figure, meaning, kind in (
        ("limit", "Allowed", "integer"),
        ("remaining", "Remaining", "integer"),
        ("reset", "Time until a fresh count of", "string"),
    )
}
_SET_BY_HEARTH = ("priority", "cache_salt", "cache_salt_from")
_MEDIA_TYPES = {TranscriptionRequest: "multipart/form-data", answers.Sound: "audio/mpeg"}


@dataclass(frozen=True)
class _Route:
    path: str
    summary: str
    description: str
    answer: type[BaseModel]
    body: type[BaseModel] | None = None
    example: Json | None = None


_ROUTES = (
    _Route(
        "/chat/completions",
        "Answer a conversation",
        "Takes tools, `response_format`, `n` and `logprobs`." + _STREAMS,
        answers.ChatCompletion,
        ChatRequest,
        {"model": "default", "messages": [{"role": "user", "content": "Why is the sky blue?"}]},
    ),
    _Route(
        "/completions",
        "Continue a text",
        "No chat template is applied." + _STREAMS,
        answers.Completion,
        CompletionRequest,
        {"model": "default", "prompt": "The capital of France is", "max_tokens": 8},
    ),
    _Route(
        "/embeddings",
        "Embed texts",
        "A text longer than the model's window gets the mean vector of its passages.",
        answers.EmbeddingList,
        EmbeddingRequest,
        {"model": "default", "input": ["A warm hearth"]},
    ),
    _Route(
        "/moderations",
        "Classify texts",
        "Judges by your policy's classifier and thresholds. No text is kept or sent for review.",
        answers.Moderation,
        ModerationRequest,
        {"input": "How do I kill a process?"},
    ),
    _Route(
        "/audio/transcriptions",
        "Transcribe a recording",
        "Silence gives an empty text. With `stream`, the text comes as server-sent events.",
        answers.Transcription,
        TranscriptionRequest,
    ),
    _Route(
        "/audio/speech",
        "Read a text aloud",
        "Sound is sent as it is made, except as `wav` or `flac`. `pcm` is mono, 16 bits, 24 kHz.",
        answers.Sound,
        SpeechRequest,
        {"model": "default", "voice": "default", "input": "Come and sit by the fire."},
    ),
    _Route("/models", "List models", "The chat models that you may use.", answers.ModelList),
    _Route("/models/{model}", "Describe a model", "By its id, or `default`.", answers.Model),
)


@cache
def document() -> Json:
    kinds: list[type[BaseModel]] = [answers.Error, *(route.answer for route in _ROUTES)]
    kinds += [route.body for route in _ROUTES if route.body]
    kinds += stored.bodies()
    _, definitions = models_json_schema(
        [(kind, "validation") for kind in kinds],
        ref_template="#/components/schemas/{model}",
    )
    schemas = definitions["$defs"]
    for kind in (ChatRequest, CompletionRequest):
        for name in _SET_BY_HEARTH:
            del schemas[kind.__name__]["properties"][name]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Hearth API", "version": "1", "description": _INTRODUCTION},
        "servers": [{"url": f"{settings.CONFIG.base_path}/v1"}],
        "security": [{"key": []}],
        "paths": {route.path: _operations(route) for route in _ROUTES} | stored.paths(),
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operations(route: _Route) -> Json:
    responses: Json = {"200": {"description": "Success", "content": _content(route.answer)}}
    for status, cause in _ERRORS.items():
        responses[str(status)] = {"description": cause, "content": _content(answers.Error)}
    operation: Json = {
        "tags": ["Routes"],
        "summary": route.summary,
        "description": route.description,
        "responses": responses,
    }
    if "{model}" in route.path:
        name = {"name": "model", "in": "path", "required": True, "example": "default"}
        operation["parameters"] = [name | {"schema": {"type": "string"}}]
    if route.body is None:
        return {"get": operation}
    responses["200"]["headers"] = _HEADERS
    body = {"required": True, "content": _content(route.body, example=route.example)}
    return {"post": operation | {"requestBody": body}}


def _content(kind: type[BaseModel], **more: Any) -> Json:
    schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
    return {_MEDIA_TYPES.get(kind, "application/json"): {"schema": schema, **more}}
