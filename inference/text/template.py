"""A model's chat template, rendered in the dialect of Jinja that transformers defines."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from inference.options import ModelError

Turn = dict[str, Any]
"""A message as templates read it."""

_ANY_DAY = datetime(2030, 1, 1, tzinfo=UTC)  # for probes, which are compared with each other


class TemplateError(Exception):
    """The template refuses these messages."""


class ChatTemplate:
    """With `image`, a turn's text may hold that marker, and the template gets it as parts."""

    def __init__(
        self, source: str, named_tokens: Mapping[str, str], image: str | None = None
    ) -> None:
        self.source, self._image = source, image
        # A template comes with a download, so it is not trusted to run outside a sandbox.
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(named_tokens, raise_exception=_refuse)
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateError as error:
            raise ModelError(f"The model's chat template is damaged: {error}") from error
        # Some vision models' drop a plain string, and others print a system turn's list of parts.
        self._needs_parts, asked = False, [{"role": "user", "content": "PROBE"}]
        if "PROBE" not in self.try_render(asked):
            self._needs_parts = True
            self._needs_parts = "PROBE" in self.try_render(asked)
        probe = [{"role": "system", "content": "PROBE"}, {"role": "user", "content": "?"}]
        self.has_system_role = "PROBE" in self.try_render(probe)
        self.reply_lead = self._reply_lead()

    def render(
        self,
        turns: Sequence[Turn],
        tools: Sequence[Any] | None = None,
        *,
        prompt_reply: bool,
        now: datetime | None = None,
        **variables: Any,
    ) -> str:
        turns = [self._in_parts(turn) for turn in turns]
        try:
            return self._template.render(
                messages=turns,
                tools=tools,
                xml_tools=tools,  # SmolLM3's name for them
                documents=None,
                add_generation_prompt=prompt_reply,
                strftime_now=(now or _ANY_DAY).strftime,
                **variables,
            )
        except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
            raise TemplateError(str(error)) from error

    def try_render(
        self,
        turns: Sequence[Turn],
        tools: Sequence[Any] | None = None,
        *,
        prompt_reply: bool = False,
        **options: Any,
    ) -> str:
        """For finding out what a template can do: empty if it refuses."""
        try:
            return self.render(turns, tools, prompt_reply=prompt_reply, **options)
        except TemplateError:
            return ""

    def _in_parts(self, turn: Turn) -> Turn:
        """Only if it has to be."""
        text, image = turn.get("content") or "", self._image
        pieces = re.split(f"({re.escape(image)})", text) if image else [text]
        if len(pieces) == 1 and not self._needs_parts:
            return turn
        parts = [
            {"type": "image"} if piece == image else {"type": "text", "text": piece}
            for piece in [*filter(None, pieces)] or [""]
        ]
        return turn | {"content": parts}

    def _reply_lead(self) -> str:
        """The space that it puts before a reply's text, if it leaves the model to write that."""
        asked = [{"role": "user", "content": "?"}]
        try:
            opening = self.render(asked, prompt_reply=True)
        except TemplateError:
            return ""
        answered = self.try_render([*asked, {"role": "assistant", "content": "PROBE"}])
        return " " if answered.startswith(f"{opening} PROBE") else ""


class _GenerationTag(Extension):
    """`{% generation %}` marks text for training, and changes nothing here."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML and sorts keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
