"""A model's chat template, rendered in the dialect of Jinja that transformers defines."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from inference.options import ModelError

Turn = dict[str, Any]
"""A message as templates read it."""


class TemplateError(Exception):
    """The template refuses these messages."""


class ChatTemplate:
    def __init__(self, source: str, named_tokens: Mapping[str, str]) -> None:
        # A template comes with a download, so it is not trusted to run outside a sandbox.
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(
            named_tokens,
            raise_exception=_refuse,
            strftime_now=lambda form: datetime.now().astimezone().strftime(form),
        )
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateError as error:
            raise ModelError(f"The model's chat template is damaged: {error}") from error
        probe = [{"role": "system", "content": "PROBE"}, {"role": "user", "content": "?"}]
        self.has_system_role = "PROBE" in self.try_render(probe)

    def render(
        self, turns: Sequence[Turn], tools: Sequence[Any] | None = None, *, prompt_reply: bool
    ) -> str:
        try:
            return self._template.render(
                messages=turns, tools=tools, documents=None, add_generation_prompt=prompt_reply
            )
        except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
            raise TemplateError(str(error)) from error

    def try_render(self, turns: Sequence[Turn], tools: Sequence[Any] | None = None) -> str:
        """For finding out what a template can do: empty if it refuses."""
        try:
            return self.render(turns, tools, prompt_reply=False)
        except TemplateError:
            return ""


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
