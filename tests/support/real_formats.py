"""Real chat templates, each with its own vocabulary where that can be had.

The others get SmolLM2's, with the model's marks added as they are in its published tokenizer.
"""

import functools
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import tokenizers
from huggingface_hub import snapshot_download

from inference.gguf.header import Header, read_part
from inference.gguf.vocabulary import Vocabulary
from inference.pace import Pace
from inference.protocol import ChatRequest
from inference.request import Output
from inference.server.model import ServedModel
from tests.support import llama_cpp
from tests.support.cache import cached
from tests.support.engines import SMALL_MODEL
from tests.support.text_models import TextModel

_TEXT_FILES = ["tokenizer*.json", "chat_template.jinja", "generation_config.json"]
_MISTRAL = (
    "<s> </s> [INST] [/INST] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] "
    "[TOOL_CALLS] [ARGS] [CALL_ID] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CONTENT] [THINK] [/THINK]"
)
# Phi-4-mini's template is not to be had. This one also takes its tools from the system message.
_TOOLS_IN_SYSTEM = (
    "{% for turn in messages %}<|{{ turn.role }}|>{{ turn.content }}"
    "{% if turn.tools %}<|tool|>{{ turn.tools }}<|/tool|>{% endif %}<|end|>{% endfor %}"
    "{{ '<|assistant|>' if add_generation_prompt }}"
)


@dataclass(frozen=True)
class _Family:
    vocabulary: str  # a hub name, or one of llama.cpp's
    template: str = ""  # one of llama.cpp's, if it is not the hub's
    eos: str = ""
    bos: str = ""
    special: str = ""
    added: str = ""


FAMILIES = {
    "smollm3": _Family("HuggingFaceTB/SmolLM3-3B"),
    "granite 4": _Family("ibm-granite/granite-4.0-350m"),
    "gemma 4": _Family("gemma-4", "google-gemma-4-31B-it", "<eos>", "<bos>"),
    "qwen 3.5": _Family(
        "qwen35",
        "Qwen3.5-4B",
        "<|endoftext|>",
        added="<think> </think> <tool_call> </tool_call> <tool_response> </tool_response>",
    ),
    "qwen 3": _Family(
        SMALL_MODEL,
        "Qwen-Qwen3-0.6B",
        "<|im_end|>",
        added="<think> </think> <tool_call> </tool_call> <tool_response> </tool_response>",
    ),
    "gpt-oss": _Family(
        SMALL_MODEL,
        "openai-gpt-oss-120b",
        "<|return|>",
        special="<|start|> <|end|> <|channel|> <|message|> <|constrain|> <|call|> <|return|>",
    ),
    "ministral": _Family(
        SMALL_MODEL, "mistralai-Ministral-3-14B-Reasoning-2512", "</s>", "<s>", _MISTRAL
    ),
    "mistral small": _Family(
        SMALL_MODEL, "Mistral-Small-3.2-24B-Instruct-2506", "</s>", "<s>", _MISTRAL
    ),
    "granite 3": _Family(
        SMALL_MODEL,
        "ibm-granite-granite-3.3-2B-Instruct",
        "<|end_of_text|>",
        special="<|start_of_role|> <|end_of_role|> <|end_of_text|> <|tool_call|>",
    ),
    "gemma 2": _Family(
        SMALL_MODEL,
        "google-gemma-2-2b-it",
        "<eos>",
        "<bos>",
        "<bos> <eos> <start_of_turn> <end_of_turn>",
    ),
    "phi 3": _Family("phi-3", "microsoft-Phi-3.5-mini-instruct", "<|endoftext|>"),
    "phi 4 mini": _Family(
        SMALL_MODEL,
        _TOOLS_IN_SYSTEM,
        "<|endoftext|>",
        special="<|system|> <|user|> <|assistant|> <|end|>",
        added="<|tool|> <|/tool|> <|tool_call|> <|/tool_call|>",
    ),
}


@dataclass
class Reply:
    reasoning: str = ""
    content: str = ""
    calls: list = field(default_factory=list)


class RealFormat(TextModel):
    """A served model without weights: a test says which tokens it writes."""

    def __init__(self, folder):
        super().__init__(folder)
        size, room = len(self.tokenizer.pieces), 1 << 15
        core = SimpleNamespace(vocab_size=size, context_length=room, kv_tokens=room, no_images=None)
        core.pace = Pace(parity=10_000, seconds_per_unit=0.01)
        self.served = ServedModel("m", self.tokenizer, self.prompts, core, fast_forward=False)
        self.stop_tokens = self.prompts.reply_format.stop_tokens

    def plan(self, *messages, **fields):
        messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        return self.served.plan_chat(ChatRequest(messages=messages, **fields))

    def prompt(self, *messages, **fields):
        return self.plan(*messages, **fields).requests[0].prompt

    def spell(self, tokens):
        return self.tokenizer.spell(tokens).decode()

    def tokens(self, text):
        """As the model would write it, with its marks as tokens."""
        return self.tokenizer.encode(text, add_special_tokens=False)

    def allows(self, plan, text):
        if (constraint := plan.requests[0].constraint) is None:
            return True
        constraint, stop = constraint.copy(), min(self.stop_tokens)
        return constraint.skip(self.tokens(text)) and bool(
            int(constraint.allowed()[stop // 32]) >> stop % 32 & 1
        )

    def read(self, plan, tokens):
        """What a client is told of these tokens."""
        reply, calls = Reply(), []
        outputs = [Output(0, (token,), 0) for token in tokens] + [Output(0, (), 0, "stop")]
        for delta in map(plan.choices[0].feed, outputs):
            reply.reasoning += delta.reasoning
            reply.content += delta.text
            for piece in delta.calls:
                calls += [[piece.name, ""]] if piece.name else []
                calls[piece.index][1] += piece.arguments
        reply.calls = [(name, json.loads(arguments)) for name, arguments in calls]
        assert delta.finish_reason == ("tool_calls" if calls else "stop")
        return reply


def folder_of(name):
    family = FAMILIES[name]
    sources = ["tests/support/real_formats.py", "inference/gguf/vocabulary.py"]
    return cached("formats", sources, functools.partial(_write, family), family)


@functools.cache
def real_format(name):
    return RealFormat(folder_of(name))


def _write(family, folder):
    if "/" in family.vocabulary:
        hub = Path(snapshot_download(family.vocabulary, allow_patterns=_TEXT_FILES))
        if not family.template:
            for path in (path for pattern in _TEXT_FILES for path in hub.glob(pattern)):
                shutil.copy(path, folder)
            return
        backend = tokenizers.Tokenizer.from_file(str(hub / "tokenizer.json"))
    else:
        part = read_part(llama_cpp.vocabulary(family.vocabulary), family.vocabulary)
        backend = Vocabulary(Header.joined(family.vocabulary, [part])).tokenizer()
    backend.add_special_tokens(family.special.split())
    backend.add_tokens(family.added.split())
    backend.save(str(folder / "tokenizer.json"), pretty=False)
    named = {"eos_token": family.eos, "bos_token": family.bos}
    (folder / "tokenizer_config.json").write_text(json.dumps(named))
    source = family.template if "{%" in family.template else llama_cpp.template(family.template)
    (folder / "chat_template.jinja").write_text(source, encoding="utf-8")
