"""From messages and tools to the tokens of a prompt."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from inference.http.errors import FieldError
from inference.protocol import ChatRequest, Conversation, Message, ToolCall
from inference.server.chat_format import ChatFormat, Goal, ReplyFormat
from inference.server.images import Images, PlacedImages, vision_for
from inference.text import dates, files
from inference.text.reasoning import ReplyStart, split_reasoning
from inference.text.template import ChatTemplate, TemplateError, Turn
from inference.text.thinking import Effort
from inference.text.tokenizer import Tokenizer

_FLAG = re.compile(r"(?<!\S)/(?:no_)?think(?!\S)")


@dataclass(frozen=True)
class EncodedPrompt:
    tokens: list[int]
    start: ReplyStart
    resume_points: Sequence[int]
    notes_dates: bool  # so it is longer than /tokenize would say
    images: Callable[[], PlacedImages] = PlacedImages  # decodes them, so waits until the rest fits


class PromptWriter:
    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        source = files.template_source(folder)
        self._vision, self.no_images = vision_for(folder, tokenizer)
        self.reads_images = self._vision is not None
        self._image_token = (
            tokenizer.backend.token_to_id(self._vision.token) if self._vision else None
        )
        self._placeholder = self._vision.placeholder if self._vision else ""
        named, image = files.named_tokens(folder), self._placeholder or None
        template = ChatTemplate(source, named, image) if source else None
        self.reply_lead = template.reply_lead if template else ""
        self._chat = ChatFormat(template, tokenizer) if template else None
        self.reply_format = self._chat.reply if self._chat else ReplyFormat(tokenizer.stop_tokens)
        self._dates = dates.ChatDates()

    def encode(
        self,
        conversation: Conversation,
        limit: int | None = None,
        salt: str | None = None,
        *,
        only_warms: bool = False,
    ) -> EncodedPrompt:
        """With a `salt`, the chat is remembered, and keeps the date that it began with."""
        if (chat := self._chat) is None:
            raise FieldError("messages", "this model has no chat template. Use /v1/completions.")
        _check(conversation, self.reads_images)
        images = Images(conversation, self._vision) if self._vision else None
        messages, effort = _effort(conversation, chat)
        # A continued reply follows the very prompt that it began after. Rendered as a message it
        # might be trimmed, or lose its reasoning.
        continued = messages.pop() if conversation.continue_final_message else None
        prompt_reply = continued is not None or conversation.add_generation_prompt is not False
        turns = [self._turn(message, chat) for message in messages]
        tools = [
            chat.markers.disguise(tool.model_dump(exclude_none=True))
            for tool in conversation.tools or ()
        ]
        dating = dates.Dating(dates.now())
        if given := conversation.messages[0].chat_date:
            dating = dates.Dating(datetime.combine(given, time()))
        elif salt is not None and chat.writes_date(turns, effort):
            dating = self._dates.of(turns, salt, new_reply=prompt_reply and continued is None)
        goal: Goal = "reply" if prompt_reply else "next turn" if only_warms else "transcript"
        try:
            rendered = chat.render(dating.annotate(turns), tools, effort, dating.began, goal)
        except TemplateError as error:
            cause = chat.markers.reveal(str(error))
            raise FieldError("messages", f"the model's template refuses them: {cause}") from error

        start = ReplyStart()
        if prompt_reply:
            rendered, start = chat.start_reply(rendered, effort, *_begun(continued))
        begun = self.reply_lead + start.written if start.written else ""
        rendered = (images.spell_out(rendered) if images else rendered) + begun
        tokens = chat.markers.encode(rendered, limit)
        # The next prompt will have this reply without the block that the template began for it.
        points = chat.markers.ends(rendered, tokens, chat.reply.stop_tokens)
        points.append(len(tokens) - len(chat.markers.encode(begun)))
        prompt = EncodedPrompt(tokens, start, sorted(set(points)), bool(dating.changes))
        if images is None:
            return prompt
        return replace(prompt, images=partial(images.place, tokens, self._image_token))

    def _turn(self, message: Message, chat: ChatFormat) -> Turn:
        role = "system" if message.role == "developer" else message.role
        details: Turn = message.model_dump(include={"name", "tool_call_id"}, exclude_none=True)
        if message.tool_calls:
            details["tool_calls"] = [_call(call) for call in message.tool_calls]
        disguise = partial(chat.markers.disguise, model_wrote_it=role == "assistant")
        turn = {"role": role, **chat.markers.disguise(details)}
        if role == "assistant":
            reasoning, answer = split_reasoning(message.text)
            reasoning = disguise((message.reasoning_content or reasoning or "").strip())
            return turn | {"content": disguise(answer or ""), "reasoning_content": reasoning}
        content = "" if message.parts else disguise(message.text)
        for is_image, parts in groupby(message.parts, lambda part: part.type == "image_url"):
            texts = [part.text or part.refusal or "" for part in parts]
            content += self._placeholder * len(texts) if is_image else disguise("\n".join(texts))
        return turn | {"content": content}


def _effort(conversation: Conversation, chat: ChatFormat) -> tuple[list[Message], Effort]:
    """A request that names none may have SmolLM3's flag as a word of its system message."""
    messages, options = list(conversation.messages), conversation.chat_template_kwargs
    effort = Effort.of(conversation.reasoning_effort, options.enable_thinking if options else None)
    first = messages[0]
    if effort.level:
        return messages, effort
    is_system = first.role in ("system", "developer")
    if is_system and (flags := set(_FLAG.findall(first.text)) & chat.markers.sought):
        messages[0] = first.model_copy(update={"content": _FLAG.sub("", first.text)})
        effort = Effort.of(None, "/no_think" not in flags)
    elif isinstance(conversation, ChatRequest) and conversation.wants_only_data:
        effort = Effort(skips=True)
    return messages, effort


def _begun(continued: Message | None) -> tuple[str | None, str | None]:
    """The reasoning and the answer so far."""
    if continued is None:
        return None, ""
    if continued.reasoning_content:
        return continued.reasoning_content, continued.text or None
    return split_reasoning(continued.text)


def _call(call: ToolCall) -> dict[str, Any]:
    """Templates take arguments as an object. Ones that were cut short stay a string."""
    try:
        arguments = from_json(call.function.arguments or "{}")
    except ValueError:
        arguments = call.function.arguments
    function = {"name": call.function.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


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
