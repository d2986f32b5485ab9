"""Turns `response_format`, `tools` and `tool_choice` into the grammar that a reply follows."""

from collections.abc import Mapping
from dataclasses import dataclass

from inference.http.errors import FieldError
from inference.protocol import ChatRequest, NamedToolChoice, ResponseFormat
from inference.request import GrammarError
from inference.server.chat_format import ReplyFormat
from inference.structured.call_parser import CallParser
from inference.structured.call_syntax import CallSyntax
from inference.structured.constraint import GrammarCompiler, GrammarConstraint
from inference.structured.grammars import Answers, GrammarWriter, arguments_schema, json_grammar
from inference.structured.schemas import Schema, faults
from inference.text.reasoning import ReplyStart
from inference.text.tokenizer import Tokenizer

_MAX_GRAMMAR_SIZE = 1 << 19  # over all choices. Compiled, a character can take 500 bytes


@dataclass(frozen=True)
class ReplyGrammar:
    """What a reply may look like."""

    constraint: GrammarConstraint | None = None
    has_free_text: bool = True
    call_syntax: CallSyntax | None = None  # if it may hold calls
    tools: Mapping[str, Schema] | None = None
    call_tokens: frozenset[int] = frozenset()  # special tokens that the parser has to see

    def check_choices(self, count: int) -> None:
        """Each choice has its own copy of the grammar, and takes the engine's time for it."""
        if count > 1 and self.constraint and count * self.constraint.size > _MAX_GRAMMAR_SIZE:
            most = max(1, _MAX_GRAMMAR_SIZE // self.constraint.size)
            raise FieldError("n", f"a schema this large allows at most {most} choices.")

    def call_parser(self) -> CallParser | None:
        if self.call_syntax is None:
            return None
        return CallParser(self.call_syntax, self.tools or {}, after_text=self.has_free_text)


class ReplyGrammars:
    def __init__(
        self, tokenizer: Tokenizer, vocab_size: int, form: ReplyFormat, *, fast_forward: bool
    ) -> None:
        self._tokenizer = tokenizer
        self._syntax = form.calls
        self._writer = GrammarWriter(form.calls, form.reasoning, tokenizer)
        marks = self._writer.marker_tokens
        self._compiler = GrammarCompiler(
            tokenizer, vocab_size, marks, form.stop_tokens, fast_forward=fast_forward
        )

    def of_format(self, response_format: ResponseFormat | None) -> ReplyGrammar:
        """For a plain completion, which has no reasoning and no marks."""
        schema = _reply_schema(response_format)
        if schema is None:
            return ReplyGrammar()
        constraint = self._compile(json_grammar(schema), "response_format")
        return ReplyGrammar(constraint, has_free_text=False)

    def of_chat(self, request: ChatRequest, start: ReplyStart) -> ReplyGrammar:
        tools, schema = _offered_tools(request), _reply_schema(request.response_format)
        choice = request.tool_choice or "auto"
        parallel = request.parallel_tool_calls is not False and isinstance(choice, str)
        is_optional = choice in ("auto", "none")

        if is_optional and schema is not None and (not tools or start.answer or choice == "none"):
            grammar = self._writer.write(start, Answers(schema=schema))
            constraint = self._compile(grammar, "response_format", start.answer)
            return ReplyGrammar(constraint, has_free_text=False)
        if not tools:
            return ReplyGrammar()
        if choice == "none":
            grammar = self._writer.write(start, Answers(text=True))
            return ReplyGrammar(self._compile(grammar, "tool_choice"))
        tool_fields = {
            f"tools[{index}].function.parameters": tools[tool.function.name]
            for index, tool in enumerate(request.tools or ())
            if tool.function.name in tools
        }
        for field, parameters in tool_fields.items():
            _check(parameters, field)
            if self._syntax.notation != "json" and parameters.keys() & {"$defs", "definitions"}:
                self._compile(json_grammar(parameters), field)  # finds one that requires itself
        if is_optional and schema is not None and not self._syntax.tag:
            problem = "this model's calls look like JSON replies, so 'auto' cannot go with one."
            raise FieldError("tool_choice", problem)

        has_free_text = is_optional and schema is None
        answers = Answers(has_free_text, schema if is_optional else None, tools, parallel)
        try:
            constraint = self._compile(self._writer.write(start, answers), "tools")
        except FieldError:
            self._blame(request, tool_fields)
            raise
        marks = self._writer.marker_tokens
        return ReplyGrammar(constraint, has_free_text, self._syntax, tools, marks)

    def _blame(self, request: ChatRequest, tool_fields: dict[str, Schema]) -> None:
        """Raise for the first schema that fails alone."""
        self.of_format(request.response_format)
        for field, schema in tool_fields.items():
            self._compile(json_grammar(schema), field)

    def _compile(self, grammar: str, field: str, begun: str = "") -> GrammarConstraint:
        try:
            constraint = self._compiler.compile(grammar)
            if not constraint.skip(self._tokenizer.encode_fragment(begun)):
                problem = "the message does not start the way that response_format would write it."
                raise FieldError("continue_final_message", problem)
            constraint.open()
        except GrammarError as error:
            raise unenforceable(field, str(error)) from error
        return constraint


def unenforceable(field: str, reason: str) -> FieldError:
    return FieldError(field, f"the schema cannot be enforced: {reason}")


def _check(schema: Schema, field: str) -> None:
    if fault := next(faults(schema), None):
        raise unenforceable(field, f"{fault}.")


def _reply_schema(response_format: ResponseFormat | None) -> Schema | None:
    if response_format is None or response_format.type == "text":
        return None
    if response_format.type == "json_object":
        return {"type": "object"}
    if response_format.json_schema is None:
        raise FieldError("response_format.json_schema", "Field required.")
    schema = response_format.json_schema.schema_ or {}
    _check(schema, "response_format")
    return schema


def _offered_tools(request: ChatRequest) -> dict[str, Schema]:
    """The tools that the reply may call, by name."""
    tools: dict[str, Schema] = {}
    for index, tool in enumerate(request.tools or ()):
        name, schema = tool.function.name, arguments_schema(tool.function.parameters)
        if name in tools:
            raise FieldError(f"tools[{index}].function.name", f"two tools are called {name}.")
        if schema["type"] != "object":
            raise FieldError(f"tools[{index}].function.parameters.type", "it must be 'object'.")
        tools[name] = schema

    if isinstance(request.tool_choice, NamedToolChoice):
        name = request.tool_choice.function.name
        if name not in tools:
            raise FieldError("tool_choice.function.name", "there is no such function in tools.")
        return {name: tools[name]}
    if request.tool_choice == "required" and not tools:
        raise FieldError("tool_choice", "'required' needs at least one tool.")
    return tools
