"""A loaded model, and the checks that stand between a request and its engine."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from inference.http.errors import ApiError, FieldError
from inference.prediction import Prediction
from inference.protocol import (
    ChatRequest,
    CompletionRequest,
    Conversation,
    GenerationRequest,
    SamplingDefaults,
    StreamOptions,
    Tokenized,
    TokenizeRequest,
)
from inference.request import Request, Sampling
from inference.server.choices import Choice, Echo
from inference.server.formats import ChatWriter, CompletionWriter, Json, ResponseWriter
from inference.server.generation import GenerationPlan
from inference.server.images import PlacedImages, refuse_images
from inference.server.prompts import EncodedPrompt, PromptWriter
from inference.server.reply_grammars import ReplyGrammar, ReplyGrammars
from inference.text.detokenizer import Detokenizer
from inference.text.reasoning import ReplyStart
from inference.text.tokenizer import TextTooLongError, Tokenizer

if TYPE_CHECKING:
    from inference.engine import Engine

MAX_CHOICES = 128
_COMPLETION_TOKENS = 16  # the specification's default for /v1/completions
_NO_IMAGES = PlacedImages()
_COLDEST = 1e-5  # dividing logits by less overflows, and means the same as zero


class ServedModel:
    """Its methods tokenize and compile grammars, so they are called off the event loop."""

    def __init__(
        self,
        name: str,
        tokenizer: Tokenizer,
        prompts: PromptWriter,
        engine: "Engine",
        capacity: int = MAX_CHOICES,
        *,
        fast_forward: bool = True,
        sampling: SamplingDefaults | None = None,
    ) -> None:
        # Clients are told a folder's name, not where it is.
        path = Path(name).expanduser()
        self.name = path.resolve().name if path.is_dir() else path.name if path.is_file() else name
        self.engine = engine
        self.about: Json = {}  # more for its card, from whoever chose and loaded it
        self.no_images = engine.no_images or prompts.no_images  # why, if it was made to see
        self.reads_images = prompts.reads_images and not self.no_images
        self._names = {"default", name, self.name}
        self._created = int(time.time())
        self._tokenizer = tokenizer
        self._prompts, self._format = prompts, prompts.reply_format
        self._default_sampling = sampling.model_dump(exclude_none=True) if sampling else {}
        self._grammars = ReplyGrammars(
            tokenizer, engine.vocab_size, self._format, fast_forward=fast_forward
        )
        self._max_choices = min(capacity, MAX_CHOICES)  # more would be a 429 for ever
        self._room = min(engine.context_length, engine.kv_tokens)
        self._countable = max(2 * self._room, 1 << 17)  # /tokenize also counts what does not fit

    def card(self, name: str = "default") -> Json:
        self._check_name(name)
        return {
            "id": self.name,
            "object": "model",
            "created": self._created,
            "owned_by": "hearth",
            "max_model_len": self._room,
            "reads_images": self.reads_images,
            "thinking": self._format.thinking,
            "thinks_by_default": self._format.thinks_by_default,
            "native_tools": self._format.has_native_calls,
            "prompt_tokens_per_minute": self.engine.pace.best_minute(),
            **self.about,
            "default_sampling": self._default_sampling,
        }

    def tokenize(self, body: TokenizeRequest) -> Tokenized:
        self._check_name(body.model)
        if body.messages is not None and body.prompt is None:
            conversation = Conversation.model_validate(body, from_attributes=True)
            tokens = self._encode_chat(conversation).tokens
        elif body.prompt is not None and body.messages is None:
            tokens = self._encode_text(body.prompt, body.add_special_tokens is not False)
        else:
            raise FieldError("prompt", "give either prompt or messages.")
        return Tokenized(tokens=tokens, count=len(tokens), max_model_len=self._room)

    def plan_chat(self, body: ChatRequest) -> GenerationPlan:
        self._check_name(body.model)
        if body.top_logprobs and not body.logprobs:
            raise FieldError("top_logprobs", "it needs logprobs to be true.")
        if body.functions:
            raise FieldError("functions", "it is not supported. Use tools.")
        asked = (
            body.max_tokens if body.max_completion_tokens is None else body.max_completion_tokens
        )
        prompt = self._encode_chat(body, body.cache_salt or "", only_warms=asked == 0)
        if prompt.notes_dates and len(prompt.tokens) + (asked or 1) > self._room:
            prompt = self._encode_chat(body)  # the client counted it without them
        limit = self._reply_limit(prompt.tokens, asked, self._room, "messages")
        sampling = self._sampling(body, (body.top_logprobs or 0) if body.logprobs else None)
        grammar = self._grammars.of_chat(body, prompt.start)
        grammar.check_choices(body.n or 1)

        requests = self._requests(
            body, prompt.tokens, limit, sampling, grammar, placed=prompt.images()
        )
        prediction = self._encode_prediction(body.prediction.text) if body.prediction else None
        requests = [
            replace(each, resume_points=prompt.resume_points, prediction=prediction)
            for each in requests
        ]
        starts_text = not (body.continue_final_message and body.messages[-1].text)
        choices = [
            self._choice(body, request, grammar, starts_text, start=prompt.start)
            for request in requests
        ]
        return self._plan(body, requests, choices, grammar, ChatWriter)

    def plan_completion(self, body: CompletionRequest) -> GenerationPlan:
        self._check_name(body.model)
        if body.suffix:
            raise FieldError("suffix", "it is not supported.")
        if (body.best_of or 1) not in (1, body.n):
            raise FieldError("best_of", "it is not supported. Use n.")
        sampling = self._sampling(body, body.logprobs)
        grammar = self._grammars.of_format(body.response_format)
        scores_prompt = bool(body.echo) and body.logprobs is not None

        requests, choices = list[Request](), list[Choice]()
        for prompt in self._completion_prompts(body):
            grammar.check_choices(len(requests) + (body.n or 1))
            limit = self._reply_limit(prompt, body.max_tokens, _COMPLETION_TOKENS, "prompt")
            echo = Echo(self._tokenizer, prompt, scores_prompt) if body.echo else None
            for request in self._requests(body, prompt, limit, sampling, grammar, scores_prompt):
                requests.append(request)
                choices.append(self._choice(body, request, grammar, starts_text=False, echo=echo))
        return self._plan(body, requests, choices, grammar, CompletionWriter)

    def _check_name(self, name: str) -> None:
        if name not in self._names:
            message = f"This engine serves {self.name}, also called 'default', and no other model."
            raise ApiError(404, message, "model", "model_not_found")

    def _encode_chat(
        self, conversation: Conversation, salt: str | None = None, *, only_warms: bool = False
    ) -> EncodedPrompt:
        if self.no_images:
            refuse_images(conversation, self.no_images)
        try:
            return self._prompts.encode(conversation, self._countable, salt, only_warms=only_warms)
        except TextTooLongError as error:
            raise self._too_long("messages", "the prompt has far more") from error

    def _encode_text(self, text: str, add_special_tokens: bool = True) -> list[int]:
        try:
            return self._tokenizer.encode(
                text, self._countable, add_special_tokens=add_special_tokens
            )
        except TextTooLongError as error:
            raise self._too_long("prompt", "the prompt has far more") from error

    def _encode_prediction(self, text: str) -> Prediction:
        """A tokenizer may know tokens that the model has no row for, and drafts are computed."""
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        return Prediction(token for token in tokens if token < self.engine.vocab_size)

    def _completion_prompts(self, body: CompletionRequest) -> Iterable[list[int]]:
        given = body.prompt
        if isinstance(given, str):
            return [self._encode_text(given)]
        if flat := [token for token in given if isinstance(token, int)]:
            return [flat]
        if not 0 < len(given) * (body.n or 1) <= self._max_choices:
            raise FieldError("prompt", f"prompts times n must be from 1 to {self._max_choices}.")
        return (  # one by one, since the first that is too long ends the request
            self._encode_text(prompt) if isinstance(prompt, str) else prompt
            for prompt in given
            if not isinstance(prompt, int)
        )

    def _reply_limit(
        self, prompt: Sequence[int], asked: int | None, default: int, field: str
    ) -> int:
        if not prompt:
            raise FieldError(field, "it is empty.")
        self._check_tokens(prompt, field)
        left = self._room - len(prompt)
        if left < (1 if asked is None else asked):
            reply = (
                f"{asked} more were asked for the reply" if asked else "the reply needs room too"
            )
            raise self._too_long(field, f"the prompt has {len(prompt)} and {reply}")
        return min(default, left) if asked is None else asked

    def _too_long(self, field: str, detail: str) -> FieldError:
        limit = f"this model's context length is {self.engine.context_length} tokens"
        if self._room < self.engine.context_length:
            limit += f", of which the KV cache holds {self._room}"
        return FieldError(field, f"{limit}, but {detail}.", "context_length_exceeded")

    def _check_tokens(self, tokens: Sequence[int], field: str) -> None:
        size = self.engine.vocab_size
        if tokens and not 0 <= min(tokens) <= max(tokens) < size:
            raise FieldError(field, f"token ids must be from 0 to {size - 1}.")

    def _sampling(self, body: GenerationRequest, logprobs: int | None) -> Sampling:
        self._check_tokens(list(body.logit_bias or ()), "logit_bias")
        defaults = self._default_sampling.items()
        body = body.model_copy(update={k: v for k, v in defaults if getattr(body, k) is None})
        temperature = 1.0 if body.temperature is None else body.temperature
        is_greedy = temperature < _COLDEST or body.top_p == 0
        return Sampling(
            temperature=0.0 if is_greedy else temperature,
            top_k=min(max(body.top_k or 0, 0), self.engine.vocab_size),
            top_p=body.top_p or 1.0,
            min_p=body.min_p or 0.0,
            presence_penalty=body.presence_penalty or 0.0,
            frequency_penalty=body.frequency_penalty or 0.0,
            repetition_penalty=body.repetition_penalty or 1.0,
            logit_bias=body.logit_bias or {},
            seed=None if body.seed is None else body.seed % 2**64,
            logprobs=logprobs,
        )

    def _requests(
        self,
        body: GenerationRequest,
        prompt: Sequence[int],
        max_tokens: int,
        sampling: Sampling,
        grammar: ReplyGrammar,
        prompt_logprobs: bool = False,
        placed: PlacedImages = _NO_IMAGES,
    ) -> list[Request]:
        if (body.n or 1) > self._max_choices:
            raise FieldError("n", f"this engine takes at most {self._max_choices} choices at once.")
        runs_on = (
            body.ignore_eos and grammar.constraint is None
        )  # nothing may follow a grammar's end
        return [
            Request(
                prompt=prompt,
                max_tokens=max_tokens,
                sampling=sampling,
                stop_tokens=frozenset() if runs_on else self._format.stop_tokens,
                choice=choice,
                priority=body.priority or 0,
                cache_salt=body.cache_salt or "",
                cache_salt_from=body.cache_salt_from or 0,
                cache_spill=body.cache_spill is not False,
                prompt_logprobs=prompt_logprobs,
                constraint=grammar.constraint.copy() if grammar.constraint else None,
                images=placed.images,
                places=placed.places,
                together=placed.together,
            )
            for choice in range(body.n or 1)
        ]

    def _choice(
        self,
        body: GenerationRequest,
        request: Request,
        grammar: ReplyGrammar,
        starts_text: bool,
        echo: Echo | None = None,
        start: ReplyStart | None = None,
    ) -> Choice:
        """`start` is for chats, whose reasoning is set apart."""
        hidden, reasoning = self._tokenizer.special - grammar.call_tokens, None
        if start is not None:
            reasoning = self._format.splitter(start, has_tools=grammar.call_syntax is not None)
            hidden -= self._format.reasoning_tokens
        lead = self._prompts.reply_lead
        detokenizer = Detokenizer(self._tokenizer, hidden, starts_text=starts_text, lead=lead)
        stops = [body.stop] if isinstance(body.stop, str) else body.stop or []
        if not grammar.has_free_text:
            stops = []  # cut JSON would end with "stop" and not be valid
        calls = grammar.call_parser()
        return Choice(
            detokenizer, request.stop_tokens, stops, calls, echo, reasoning, request.prediction
        )

    def _plan(
        self,
        body: GenerationRequest,
        requests: Sequence[Request],
        choices: Sequence[Choice],
        grammar: ReplyGrammar,
        writer_type: type[ResponseWriter],
    ) -> GenerationPlan:
        options = (body.stream_options if body.stream else None) or StreamOptions()
        writer = writer_type(
            self.name,
            self._tokenizer,
            scored=requests[0].sampling.logprobs is not None,
            counted=bool(options.include_usage),
        )
        return GenerationPlan(
            requests,
            choices,
            writer,
            stream=bool(body.stream),
            report_progress=bool(options.include_progress),
            grammar_field="tools" if grammar.call_syntax else "response_format",
        )
