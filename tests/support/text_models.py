"""Tokenizers and templates of the kinds that model families use, and requests to try them with."""

import functools
import json

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, processors

from inference.hub import model_folder
from inference.protocol import Conversation
from inference.server.prompts import PromptWriter
from inference.text.tokenizer import Tokenizer
from tests.support.engines import SMALL_MODEL

# Lists tools, and writes calls between tags that have tokens of their own.
TAGGED_CALLS = """\
{{ bos_token }}{% if tools %}[TOOLS]{{ tools | tojson }}{% endif %}
{% for message in messages %}
<|turn|>{{ message.role }}: {% if message.role == 'tool' %}<result>{% endif %}
{{ message.content | trim }}
{%- for call in message.tool_calls or [] %}
<call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\
</call>{% endfor %}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}<|turn|>assistant: {% endif %}"""

# Writes a call as bare JSON, one to a reply, and has no system role.
BARE_CALLS = """\
{{ bos_token }}{{ tools | tojson if tools }}{% for message in messages %}
{% if message.role == 'system' or message.tool_calls | length > 1 %}
{{ raise_exception('Not supported: ' + message.content) }}{% endif %}
<|turn|>{{ message.role }}: {% generation %}{{ message.content }}{% endgeneration %}
{% for call in message.tool_calls or [] %}
{"name": "{{ call.function.name }}", "parameters": {{ call.function.arguments | tojson }}}\
{% endfor %}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}<|turn|>assistant: {% endif %}"""

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "The current weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "maxLength": 20}},
            "required": ["city"],
        },
    },
}
CLOCK = {"type": "function", "function": {"name": "get"}}


class TextModel:
    def __init__(self, folder):
        self.folder = folder
        self.tokenizer = Tokenizer(folder)
        self.prompts = PromptWriter(folder, self.tokenizer)

    def encode(self, *messages, **fields):
        """The prompt of messages that are dicts, or strings for the user's."""
        messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        return self.prompts.encode(Conversation(messages=messages, **fields)).tokens

    def text(self, *messages, **fields):
        return self.tokenizer.spell(self.encode(*messages, **fields)).decode()

    def token(self, text):
        return self.tokenizer.backend.token_to_id(text)


@functools.cache
def small_model():
    return TextModel(model_folder(SMALL_MODEL))


def sentencepiece_model(folder, template):
    """A tokenizer in Llama 2's style: spaces as U+2581, byte fallback, and a BOS of its own."""
    merges = [("▁", "t"), ("h", "e"), ("▁t", "he"), ('"', ":"), ("▁", '"'), ("{", '"'), ('"', "}")]
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    pieces += [*map(chr, range(0x21, 0x7F)), *map("".join, merges)]
    vocabulary = {piece: token for token, piece in enumerate(pieces)}
    backend = tokenizers.Tokenizer(
        models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True)
    )
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    backend.add_special_tokens(["<unk>", "<s>", "</s>", "<|turn|>", "[TOOLS]", "<call>"])
    backend.add_tokens(["</call>", "<result>", "<table>"])
    backend.save(str(folder / "tokenizer.json"))
    config = {"bos_token": {"content": "<s>"}, "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "chat_template.jinja").write_text(template)
    return TextModel(folder)
