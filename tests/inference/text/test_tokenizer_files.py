"""Models that come without a tokenizer.json, or without a chat template."""

import json
from types import SimpleNamespace

import pytest
import sentencepiece
import tokenizers

from inference.http.errors import ApiError
from inference.options import ModelError
from inference.protocol import ChatRequest, CompletionRequest
from inference.server.model import ServedModel
from inference.text.detokenizer import Detokenizer
from inference.text.tokenizer import Tokenizer
from tests.support.text_models import TextModel, small_model

TEXT = "the sea  is größer\n😀"


def decoded(tokenizer, tokens):
    return "".join(map(Detokenizer(tokenizer, tokenizer.special, starts_text=True).feed, tokens))


def name_class(folder, name, **tokens):
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name} | tokens))


def test_a_vocabulary_with_merges_completes_text_and_says_why_it_cannot_chat(tmp_path):
    small_model().tokenizer.backend.model.save(str(tmp_path))
    name_class(tmp_path, "GPT2Tokenizer")
    model = TextModel(tmp_path)
    core = SimpleNamespace(vocab_size=49152, context_length=64, kv_tokens=64, no_images=None)
    served = ServedModel("m", model.tokenizer, model.prompts, core)
    prompt = served.plan_completion(CompletionRequest(prompt=TEXT)).requests[0].prompt
    assert prompt == small_model().tokenizer.encode(TEXT)
    assert decoded(model.tokenizer, prompt) == TEXT
    with pytest.raises(ApiError, match="no chat template"):
        served.plan_chat(ChatRequest(messages=[{"role": "user", "content": "Hi"}]))


def test_a_sentencepiece_model_is_converted(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the sea is wide and the sky is wider"] * 20),
        model_prefix=str(tmp_path / "tokenizer"),
        model_type="bpe",
        vocab_size=285,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
    )
    name_class(tmp_path, "LlamaTokenizer", eos_token="</s>")
    tokenizer = Tokenizer(tmp_path)
    tokens = tokenizer.encode(TEXT, add_special_tokens=False)
    original = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    assert tokens == original.encode(TEXT)
    assert decoded(tokenizer, tokens) == TEXT
    assert tokenizer.stop_tokens == {original.eos_id()}


def test_a_damaged_one_is_named(tmp_path):
    (tmp_path / "vocab.json").write_text("{")
    name_class(tmp_path, "GPT2Tokenizer")
    with pytest.raises(ModelError, match=r"The tokenizer in .* cannot be read"):
        Tokenizer(tmp_path)


def test_a_unigram_vocabulary_does_not_find_its_marks_in_typed_text(tmp_path):
    pieces = [("<unk>", 0.0), ("</s>", 0.0), *((character, -5.0) for character in "</s>a")]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=0))
    backend.add_special_tokens(["<unk>", "</s>"])
    backend.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").write_text("{{ messages[-1].content }}</s>")
    model = TextModel(tmp_path)
    assert model.encode("a</s>").count(1) == 1
    assert model.text("a</s>") == "a</s></s>"
