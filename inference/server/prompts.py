"""From messages and tools to the tokens of a prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from inference.http.errors import FieldError
from inference.options import ModelError
from inference.protocol import REASONING_OPEN, Conversation, Message, ToolCall
from inference.request import Image
from inference.server.images import Images
from inference.structured.call_syntax import TAUGHT_SYNTAX, native_syntax
from inference.structured.tool_prompt import teach_tools
from inference.text import files
from inference.text.markers import Markers
from inference.text.template import ChatTemplate, TemplateError, Turn
from inference.text.tokenizer import Tokenizer
from inference.vision.config import VisionConfig
from inference.vision.tiling import PLACEHOLDER


@dataclass(frozen=True)
class EncodedPrompt:
    tokens: list[int]
    begun: str  # the part of the reply that it ends with
    images: Callable[[], Sequence[Image]] = tuple  # decodes them, so it waits until the rest fits


class PromptWriter:
    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        source = files.template_source(folder)
        self._vision = VisionConfig.read(folder)
        self.reads_images = self._vision is not None
        self._placeholder = tokenizer.backend.token_to_id(PLACEHOLDER) or -1
        if self.reads_images and self._placeholder not in tokenizer.special:
            raise ModelError(f"The tokenizer in {folder} has no special token {PLACEHOLDER}.")
        named, image = files.named_tokens(folder), PLACEHOLDER if self._vision else None
        self._template = ChatTemplate(source, named, image) if source else None
        self.reply_lead = self._template.reply_lead if self._template else ""
        self._markers = Markers(tokenizer, source or "")
        self._native = native_syntax(self._template) if self._template else None
        self.call_syntax = self._native or TAUGHT_SYNTAX

    def encode(self, conversation: Conversation, limit: int | None = None) -> EncodedPrompt:
        if self._template is None:
            raise FieldError("messages", "this model has no chat template. Use /v1/completions.")
        _check(conversation, self.reads_images)
        images = Images(conversation, self._vision) if self._vision else None
        turns = [self._turn(message) for message in conversation.messages]
        tools = [
            self._markers.disguise(tool.model_dump(exclude_none=True))
            for tool in conversation.tools or ()
        ]
        # A continued reply follows the very prompt that it began after. Rendered as a message it
        # might be trimmed, or lose its reasoning.
        begun = turns.pop()["content"] if conversation.continue_final_message else ""
        prompt_reply = bool(conversation.continue_final_message) or (
            conversation.add_generation_prompt is not False
        )
        if self._native is None:
            turns, tools = teach_tools(turns, tools), []
        if not self._template.has_system_role:
            turns = _without_system_role(turns)
        options = conversation.chat_template_kwargs
        switches = options.model_dump(exclude_none=True) if options else {}
        try:
            rendered = self._template.render(
                turns, tools or None, prompt_reply=prompt_reply, **switches
            )
        except TemplateError as error:
            cause = self._markers.reveal(str(error))
            raise FieldError("messages", f"the model's template refuses them: {cause}") from error
        opened = REASONING_OPEN if rendered.rstrip().endswith(REASONING_OPEN) else ""
        if opened and begun.startswith(opened):  # some templates write that tag themselves
            begun = begun.removeprefix(opened).lstrip()
        rendered += self.reply_lead + begun if begun else ""
        if images is None:
            return EncodedPrompt(self._markers.encode(rendered, limit), opened + begun)
        tokens = self._markers.encode(images.spell_out(rendered), limit)
        return EncodedPrompt(
            tokens, opened + begun, partial(images.place, tokens, self._placeholder)
        )

    def _turn(self, message: Message) -> Turn:
        role = "system" if message.role == "developer" else message.role
        details: Turn = message.model_dump(include={"name", "tool_call_id"}, exclude_none=True)
        if message.tool_calls:
            details["tool_calls"] = [_call(call) for call in message.tool_calls]
        disguise = partial(self._markers.disguise, model_wrote_it=role == "assistant")
        content = "" if message.parts else disguise(message.text)
        for is_image, parts in groupby(message.parts, lambda part: part.type == "image_url"):
            texts = [part.text or part.refusal or "" for part in parts]
            content += PLACEHOLDER * len(texts) if is_image else disguise("\n".join(texts))
        return {"role": role, "content": content, **self._markers.disguise(details)}


def _call(call: ToolCall) -> dict[str, Any]:
    """Templates take arguments as an object. Ones that were cut short stay a string."""
    try:
        arguments = from_json(call.function.arguments or "{}")
    except ValueError:
        arguments = call.function.arguments
    function = {"name": call.function.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _without_system_role(turns: Sequence[Turn]) -> list[Turn]:
    """The system's words as the start of the user's."""
    merged: list[Turn] = []
    for turn in turns:
        role = "user" if turn["role"] == "system" else turn["role"]
        if merged and merged[-1]["role"] == role == "user":
            merged[-1]["content"] += f"\n\n{turn['content']}"
        else:
            merged.append(turn | {"role": role})
    return merged


def _check(conversation: Conversation, reads_images: bool) -> None:
    for index, message in enumerate(conversation.messages):
        field = f"messages[{index}].content"
        if message.content is None and message.role != "assistant":
            raise FieldError(field, f"a {message.role} message needs content.")
        for number, part in enumerate(message.parts):
            if reads_images and part.type == "image_url":
                continue
            if part.type not in ("text", "refusal"):
                kinds = "text and images" if reads_images else "text"
                raise FieldError(f"{field}[{number}].type", f"this model reads only {kinds}.")
            if part.text is None and part.refusal is None:
                raise FieldError(f"{field}[{number}].text", "Field required.")
    if conversation.continue_final_message:
        last = conversation.messages[-1]
        if last.role != "assistant" or last.tool_calls:
            problem = "the last message must be the assistant's, without tool calls."
            raise FieldError("continue_final_message", problem)
        if conversation.add_generation_prompt:
            raise FieldError("continue_final_message", "it rules out add_generation_prompt.")
