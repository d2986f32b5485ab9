"""Real vocabularies, and the tokens that their published tokenizers give."""

import pytest

from inference.gguf.header import Header, read_part
from inference.gguf.vocabulary import Vocabulary
from inference.options import ModelError
from tests.support import llama_cpp


def header_of(name):
    return Header.joined(name, [read_part(llama_cpp.vocabulary(name), name)])


@pytest.mark.parametrize(
    "name", ["llama-spm", "phi-3", "llama-bpe", "qwen2", "qwen35", "gemma-4", "starcoder", "gpt-2"]
)
def test_text_is_split_as_the_published_tokenizer_splits_it(name):
    path, header = llama_cpp.vocabulary(name), header_of(name)
    if name == "qwen35":  # these samples were made without the NFC that transformers applies
        header.metadata["tokenizer.ggml.normalizer.nfc"] = False
    tokenizer = Vocabulary(header).tokenizer()
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = path.with_suffix(".gguf.out").read_text().splitlines()
    assert len(lines) > 40
    for text, line in zip(texts[: len(lines)], lines, strict=True):
        tokens = tokenizer.encode(text, add_special_tokens=False).ids
        assert tokens == [int(token) for token in line.split()], repr(text)
        assert tokenizer.decode(tokens) == text


def test_marks_stay_whole_and_a_text_begins_as_the_model_expects():
    tokenizer = Vocabulary(header_of("phi-3")).tokenizer()
    tokens = map(tokenizer.id_to_token, tokenizer.encode("<|user|>\nHi<|end|>").ids)
    assert list(tokens) == ["<s>", "<|user|>", "▁Hi", "<|end|>"]


def test_an_unknown_way_of_splitting_is_refused_rather_than_guessed():
    with pytest.raises(ModelError, match=r"pre-tokenizer 'deepseek-coder'.*safetensors"):
        Vocabulary(header_of("deepseek-coder")).tokenizer()
