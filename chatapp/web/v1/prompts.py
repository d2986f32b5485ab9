"""From a caller's request to the engine's: moderated, behind the system prompt, within the plan."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chatapp.accounts.models import User
from chatapp.base.errors import TooLongError
from chatapp.catalog import hosting, judges
from chatapp.history.prompt import EXTERNAL_IMAGE
from chatapp.llm import engine, tokens
from chatapp.llm.cards import ModelCard
from chatapp.policies import programs
from chatapp.policies.models import Policy
from chatapp.web.v1 import images
from inference.client import BadRequestError, EngineClient
from inference.protocol import (
    ChatRequest,
    CompletionRequest,
    ContentPart,
    MalformedError,
    Message,
    Prediction,
    TokenizeRequest,
    Usage,
)

Request = ChatRequest | CompletionRequest

_CHARACTERS_A_TOKEN = 32  # far more than any real text has
_COMPLETION_TOKENS = 16  # the specification's default for /v1/completions


@dataclass(frozen=True)
class Prompted:
    request: Request
    characters: int
    support: str | None = None  # the answer to give in place of the model's
    # Reading token ids for moderation caches them. This many were in the cache before that.
    most_cached: int | None = None

    @property
    def has_ids(self) -> bool:
        """Token ids mean nothing to another model."""
        return isinstance(self.request, CompletionRequest) and _has_ids(self.request)


def choices_of(request: Request) -> int:
    return (request.n or 1) * (1 if isinstance(request, ChatRequest) else len(_prompts(request)))


async def prepare(request: Request, user: User, policy: Policy, model: ModelCard) -> Prompted:
    request, most_cached = request.model_copy(deep=True), None
    if isinstance(request, ChatRequest):
        await images.describe_all(request, user)
        texts = list(_texts_of(request))
        if request.prediction and model.external:  # our engine's model never reads it
            texts.append(("system", request.prediction.text))
        _refuse_oversized(sum(len(text) for _, text in texts), model)
    else:
        if request.echo and policy.system_prompt:
            raise MalformedError("echo", "it cannot be used under a policy with a system prompt.")
        read = [await _as_text(each, request, model) for each in _prompts(request)]
        texts = [("user", text) for text, _ in read]
        if _has_ids(request) and not policy.system_prompt:  # which makes it another prompt
            most_cached = sum(cached for _, cached in read)
        _refuse_oversized(max(len(text) for _, text in texts), model)

    second = judges.second_opinion(user, policy, request.priority or 0)
    checked = await programs.check_request(user, policy, texts, second)
    if checked.support is not None:
        return Prompted(request, 0, checked.support)
    if isinstance(request, ChatRequest):
        _put_back(request, iter(checked.texts))
        if request.prediction and model.external:
            request.prediction = Prediction.of(checked.texts[-1])
        _lead_with(policy.system_prompt, request.messages)
    elif policy.system_prompt:
        request.prompt = [f"{policy.system_prompt}\n\n{text}" for text in checked.texts]
    elif list(checked.texts) != [text for _, text in texts]:
        request.prompt = list(checked.texts)
    return Prompted(request, sum(map(len, checked.texts)), most_cached=most_cached)


async def confine(request: Request, model: ModelCard, client: EngineClient) -> None:
    """Keep a request within a context that is shorter than the one which its server enforces."""
    asked = request.max_tokens
    if isinstance(request, ChatRequest):
        asked = asked if request.max_completion_tokens is None else request.max_completion_tokens
        request.max_completion_tokens, usual = None, model.context_length
        length = await _length(request, None, client)
    else:
        usual = _COMPLETION_TOKENS
        length = max([await _length(request, prompt, client) for prompt in _prompts(request)])
    left = model.context_length - length
    if left < (1 if asked is None else asked):
        reply = f"{asked} more were asked for the reply" if asked else "the reply needs room too"
        raise _too_long(model, f"the prompt has {length} and {reply}")
    request.max_tokens = min(usual, left) if asked is None else asked


def _prompts(request: CompletionRequest) -> Sequence[str | list[int]]:
    given = request.prompt
    if isinstance(given, str):
        return [given]
    if not given:
        raise MalformedError("prompt", "it is empty.")
    several = [prompt for prompt in given if not isinstance(prompt, int)]
    return several or [[token for token in given if isinstance(token, int)]]


def _has_ids(request: CompletionRequest) -> bool:
    return any(isinstance(prompt, list) for prompt in _prompts(request))


async def _as_text(prompt: str | list[int], request: Request, model: ModelCard) -> tuple[str, int]:
    """Token ids are moderated as the text that the engine echoes. Also how many it had cached."""
    if isinstance(prompt, str):
        return prompt, 0
    if model.external:  # it would see them before they are moderated
        raise MalformedError("prompt", "an external provider's model takes text, not token ids.")
    if len(prompt) > model.context_length:
        raise _too_long(model, f"the prompt has {len(prompt)}")
    await hosting.ready(model)
    client = engine.client_for(model)
    ours = request.model_dump(include={"model", "priority", "cache_salt", "cache_spill"})
    echoed = await client.relay(CompletionRequest(prompt=prompt, echo=True, max_tokens=0, **ours))
    if not (text := str(echoed["choices"][0]["text"])):
        raise MalformedError("prompt", "these token ids could not be read. Send text.")
    return text, (Usage.read(echoed.get("usage")) or Usage()).cached_tokens


def _texts_of(request: ChatRequest) -> Iterator[tuple[str, str]]:
    """All that the caller wrote, which includes the assistant's earlier words."""
    for function in (tool.function for tool in request.tools or ()):
        yield "system", function.description or ""
        yield (
            "system",
            json.dumps(function.parameters, ensure_ascii=False) if function.parameters else "",
        )
    for message in request.messages:
        for call in message.tool_calls or ():
            yield message.role, call.function.arguments
        # Last of all, the assistant's words are no earlier reply, but the caller's start for one.
        is_prefill = message.role == "assistant" and message is request.messages[-1]
        role = "system" if is_prefill else message.role
        if message.reasoning_content is not None:
            yield role, message.reasoning_content
        yield role, message.text
        yield from (("tool", words) for words in images.words_of(message))  # judged as a document


def _put_back(request: ChatRequest, texts: Iterator[str]) -> None:
    """The inverse of `_texts_of`."""
    for function in (tool.function for tool in request.tools or ()):
        function.description = next(texts) or function.description
        try:
            function.parameters = json.loads(next(texts) or "null") or function.parameters
        except ValueError:
            problem = f"the parameters of {function.name} hold data that the policy removes."
            raise MalformedError("tools", problem) from None
    for message in request.messages:
        for call in message.tool_calls or ():
            call.function.arguments = next(texts)
        if message.reasoning_content is not None:
            message.reasoning_content = next(texts)
        if (text := next(texts)) != message.text:
            _rewrite(message, text)
        images.withhold(message, [next(texts) for _ in images.words_of(message)])


def _rewrite(message: Message, text: str) -> None:
    parts = message.content if isinstance(message.content, list) else []
    others = [part for part in parts if part.type not in ("text", "refusal")]
    message.content = [ContentPart(text=text), *others] if others else text


def _lead_with(system_prompt: str, messages: list[Message]) -> None:
    if not system_prompt:
        return
    if messages[0].role in ("system", "developer"):
        _rewrite(messages[0], f"{system_prompt}\n\n{messages[0].text}")
    else:
        messages.insert(0, Message(role="system", content=system_prompt))


async def _length(request: Request, prompt: str | list[int] | None, client: EngineClient) -> int:
    if isinstance(prompt, list):
        return len(prompt)
    counted = TokenizeRequest.model_validate(request.model_dump() | {"prompt": prompt})
    if not client.external:
        try:
            return (await client.tokenize(counted)).count
        except BadRequestError as error:
            if error.status not in (404, 405):
                raise
    without_pixels = {"messages": {"__all__": {"content": {"__all__": {"image_url"}}}}}
    text = prompt or counted.model_dump_json(exclude_none=True, exclude=without_pixels)
    seen = sum(len(images.words_of(message)) for message in getattr(request, "messages", ()))
    return tokens.about(text) + seen * EXTERNAL_IMAGE


def _refuse_oversized(characters: int, model: ModelCard) -> None:
    """Before moderation spends its time on megabytes."""
    if characters > _CHARACTERS_A_TOKEN * model.context_length:
        raise _too_long(model, "the prompt has far more")


def _too_long(model: ModelCard, detail: str) -> TooLongError:
    return TooLongError(f"Your context length is {model.context_length} tokens, but {detail}.")
