"""How a GGUF model chats: its template, the tokens that end a reply, and its sampling."""

from typing import Any, NamedTuple

from inference.gguf.header import Header
from inference.gguf.source import Source
from inference.gguf.vocabulary import Vocabulary

# A file names one token that ends a reply, where the model's generation_config.json had several.
_ENDS = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<eos>",
    "<end_of_turn>",
    "<turn|>",
    "<|tool_response>",
    "<|return|>",
    "<|call|>",
)
# By generation_config.json's names: GGUF's, and Ollama's.
_SAMPLING = {
    "temperature": ("temp", "temperature"),
    "top_k": ("top_k", "top_k"),
    "top_p": ("top_p", "top_p"),
    "min_p": ("min_p", "min_p"),
    "repetition_penalty": ("penalty_repeat", "repeat_penalty"),
}


class _Turns(NamedTuple):
    """A chat format that only puts marks around each message."""

    name: str
    opening: str
    closing: str
    assistant: str
    roles: tuple[str, ...]
    lead: str = ""

    def template(self) -> str:
        return (
            f"{self.lead}{{% for message in messages %}}"
            f"{{% if message.role not in {list(self.roles)} %}}"
            "{{ raise_exception('This model has no role ' + message.role) }}{% endif %}"
            f"{self.opening}"
            f"{{{{ '{self.assistant}' if message.role == 'assistant' else message.role }}}}\n"
            f"{{{{ message.content }}}}{self.closing}\n{{% endfor %}}"
            f"{{% if add_generation_prompt %}}{self.opening}{self.assistant}\n{{% endif %}}"
        )


_CHATML = _Turns(
    "ChatML", "<|im_start|>", "<|im_end|>", "assistant", ("system", "user", "assistant")
)
_GEMMA = _Turns(
    "Gemma", "<start_of_turn>", "<end_of_turn>", "model", ("user", "assistant"), "{{ bos_token }}"
)


def chat_template(
    header: Header, vocabulary: Vocabulary, source: Source, remedy: str
) -> tuple[str | None, str | None]:
    """The template, and what the operator should know if it is not the model's own."""
    if isinstance(own := header.metadata.get("tokenizer.chat_template"), str) and own.strip():
        return own, None
    for turns in (_CHATML, _GEMMA):
        marks = (f"{turns.opening}user\n", f"{turns.opening}{turns.assistant}\n", turns.closing)
        is_known = {turns.opening, turns.closing} <= vocabulary.added.keys()
        if is_known and all(mark in source.go_template for mark in marks):
            return turns.template(), (
                f"{header.title} has only Ollama's Go template, which Hearth does not run. It "
                f"chats in plain {turns.name} turns, as that does, but without the model's own "
                f"form of tool calls or its switch for thinking. For those, {remedy}."
            )
    has = "only Ollama's Go template, which Hearth does not run" if source.go_template else None
    return None, (
        f"{header.title} has {has or 'no chat template'}, so it completes text and cannot chat. "
        f"To chat, {remedy}, or use a GGUF file from the hub."
    )


def generation_config(header: Header, vocabulary: Vocabulary, source: Source) -> dict[str, Any]:
    added = vocabulary.added
    marks = _ENDS if "<|return|>" in added else (*_ENDS, "<|end|>")  # Harmony goes on after it
    stops = {added.get(mark) for mark in marks} | set(map(vocabulary.number, ("eos", "eot", "eom")))
    settings: dict[str, Any] = {"eos_token_id": sorted(n for n in stops if n is not None)}
    for name, (in_gguf, in_ollama) in _SAMPLING.items():
        value = source.parameters.get(in_ollama, header.metadata.get(f"general.sampling.{in_gguf}"))
        if isinstance(value, int | float):
            settings |= {name: round(value, 6), "do_sample": True}  # they were float32
    return settings
