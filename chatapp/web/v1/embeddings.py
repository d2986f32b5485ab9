"""/v1/embeddings. People store the vectors, so a name never passes to another model."""

import asyncio
import base64
from itertools import islice
from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from chatapp.base.errors import TooLongError, UnavailableError
from chatapp.llm import embedder
from chatapp.plans.models import Kind
from chatapp.policies import programs
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.endpoint import endpoint, read
from inference.client import BadRequestError
from inference.protocol import Items, MalformedError, Name
from retrieval.embedder import Embedder, EmbedderUnavailableError, TextSlice, Vectors, mean

MAX_INPUTS = 2048
MAX_TOKENS = 8192  # of one input
MAX_TOKENS_IN_ALL = 300_000
_BATCH = 8  # passages; moderation and search share the model, and get their turn between batches
_CHARACTERS_A_TOKEN = 32  # far more than any real text has
_MODELS = {
    "default": "sentence-transformers/all-MiniLM-L6-v2",
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
    "granite-embedding-107m-multilingual": "ibm-granite/granite-embedding-107m-multilingual",
}


class EmbeddingRequest(BaseModel):
    model: Name = "default"
    input: (
        str | Annotated[Items[str], Field(max_length=MAX_INPUTS)] | Items[int] | Items[Items[int]]
    )
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = Field(None, description="If given, it must be the model's own.")


@endpoint("POST")
async def create(call: ApiCall, request: HttpRequest) -> HttpResponse:
    body = await read(EmbeddingRequest, request)
    texts, model = _texts(body), _MODELS.get(body.model, body.model)
    if model not in _MODELS.values():
        message = f"The names of the embedding models are: {', '.join(_MODELS)}."
        raise BadRequestError(message, "model", "model_not_found", 404)
    await programs.admit(call.user)
    async with call.metered(Kind.EMBEDDING, model):
        try:
            inputs = await _cut(embedder.named(model), texts)
            vectors = await _embed(call, embedder.named(model), inputs, body.dimensions)
        except EmbedderUnavailableError as error:
            raise UnavailableError(str(error)) from error

    data = [
        {"object": "embedding", "index": index, "embedding": _encoded(vector, body)}
        for index, vector in enumerate(vectors)
    ]
    tokens = sum(passage.tokens for passages in inputs for passage in passages)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    answer = {"object": "list", "model": model, "data": data, "usage": usage}
    return HttpResponse(to_json(answer), content_type="application/json")


def _texts(body: EmbeddingRequest) -> list[str]:
    given = [body.input] if isinstance(body.input, str) else body.input
    texts = [text for text in given if isinstance(text, str)]
    if len(texts) < len(given):
        raise MalformedError("input", "send text. Token ids belong to another model's tokenizer.")
    if not texts or not all(texts):
        raise MalformedError("input", "neither it nor any text in it may be empty.")
    return texts


async def _cut(model: Embedder, texts: list[str]) -> list[list[TextSlice]]:
    inputs, in_all = [], 0
    for index, text in enumerate(texts):
        tokens = len(text) // _CHARACTERS_A_TOKEN
        if tokens <= MAX_TOKENS:
            inputs.append(await asyncio.wrap_future(model.split(text)))
            tokens = sum(passage.tokens for passage in inputs[-1])
        if tokens > MAX_TOKENS:
            raise TooLongError(f"input[{index}] exceeds the context length of {MAX_TOKENS} tokens.")
        if (in_all := in_all + tokens) > MAX_TOKENS_IN_ALL:
            raise TooLongError(f"A request can have {MAX_TOKENS_IN_ALL} tokens in all its inputs.")
    return inputs


async def _embed(
    call: ApiCall, model: Embedder, inputs: list[list[TextSlice]], dimensions: int | None
) -> list[Vectors]:
    """An input's vector is the mean of its passages', so the model's short window drops nothing."""
    flat = [passage for passages in inputs for passage in passages]
    embedded, tokens = list[Vectors](), 0
    for start in range(0, len(flat), _BATCH):
        batch = flat[start : start + _BATCH]
        submitted = model.submit([passage.text for passage in batch], background=True)
        vectors = await asyncio.wrap_future(submitted)
        if dimensions not in (None, vectors.shape[1]):
            raise MalformedError("dimensions", f"this model's vectors have {vectors.shape[1]}.")
        embedded += list(vectors)
        tokens += sum(passage.tokens for passage in batch)
        call.note(prompt_tokens=tokens)
    rows = iter(embedded)
    return [mean(islice(rows, len(passages)), passages) for passages in inputs]


def _encoded(vector: Vectors, body: EmbeddingRequest) -> str | list[float]:
    if body.encoding_format == "base64":
        return base64.b64encode(vector.astype("<f4").tobytes()).decode()
    return list(vector.tolist())
