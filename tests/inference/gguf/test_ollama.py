"""Models in a store that is laid out as Ollama's."""

import hashlib
import json

import pytest
from tokenizers.pre_tokenizers import ByteLevel

from inference.hub import model_folder
from inference.options import ModelError
from inference.text.files import template_source
from inference.text.template import ChatTemplate
from tests.support.gguf_files import converted, rewritten

LIBRARY = "registry.ollama.ai/library"
CHATML = {
    "tokenizer.ggml.tokens": [*sorted(ByteLevel.alphabet()), "<|im_start|>", "<|im_end|>"],
    "tokenizer.ggml.token_type": [1] * 256 + [3, 3],
}
GO_CHATML = "<|im_start|>user\n{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture
def pull(tmp_path, monkeypatch):
    store = tmp_path / ".ollama" / "models"
    (store / "blobs").mkdir(parents=True)
    monkeypatch.setenv("OLLAMA_MODELS", str(store))

    def pull(path, settings=(), **texts):
        model = rewritten(converted("qwen3"), tmp_path / "pulled.gguf", settings).read_bytes()
        layers = []
        for kind, data in {"model": model, **{k: v.encode() for k, v in texts.items()}}.items():
            digest = hashlib.sha256(data).hexdigest()
            (store / "blobs" / f"sha256-{digest}").write_bytes(data)
            media = f"application/vnd.ollama.image.{kind}"
            layers.append({"mediaType": media, "digest": f"sha256:{digest}", "size": len(data)})
        (manifest := store / "manifests" / path).parent.mkdir(parents=True, exist_ok=True)
        manifest.write_text(json.dumps({"schemaVersion": 2, "layers": layers}))
        return manifest

    return pull


def test_tags_namespaces_and_hosts_each_find_their_model(pull, tmp_path, monkeypatch):
    paths = {
        "small": f"{LIBRARY}/small/latest",
        "small:4b-q4_k_m": f"{LIBRARY}/small/4b-Q4_K_M",
        "team/small": "registry.ollama.ai/team/small/latest",
        "hf.co/team/Small-GGUF:Q8_0": "hf.co/team/Small-GGUF/Q8_0",
    }
    for name, path in paths.items():
        pull(path, {"tokenizer.chat_template": name}, template="{{ .Prompt }}")
    for name in paths:
        assert template_source(model_folder(f"ollama:{name}")) == name
    with pytest.raises(ModelError, match=r"It has .*small:4b-Q4_K_M.*`ollama pull large`"):
        model_folder("ollama:large")

    monkeypatch.delenv("OLLAMA_MODELS")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert template_source(model_folder("ollama:small:latest")) == "small"


def test_its_parameters_set_the_sampling_and_an_unused_system_prompt_is_mentioned(pull, caplog):
    parameters = json.dumps({"temperature": 0.6, "repeat_penalty": 1.1, "num_ctx": 4})
    pull(f"{LIBRARY}/small/latest", CHATML, params=parameters, system="Be brief.")
    settings = json.loads((model_folder("ollama:small") / "generation_config.json").read_text())
    assert settings == {
        "eos_token_id": [257],
        "temperature": 0.6,
        "repetition_penalty": 1.1,
        "do_sample": True,
    }
    assert "a system prompt, which Hearth does not use" in caplog.text


def test_a_go_template_of_plain_turns_is_followed_with_a_notice(pull, caplog):
    pull(f"{LIBRARY}/small/latest", CHATML, template=GO_CHATML)
    template = ChatTemplate(template_source(model_folder("ollama:small")), {})
    prompt = template.render([{"role": "user", "content": "Hi"}], prompt_reply=True)
    assert prompt == GO_CHATML.replace("{{ .Prompt }}", "Hi")
    assert "plain ChatML turns" in caplog.text


@pytest.mark.parametrize("texts", [{}, {"template": "[INST] {{ .Prompt }} [/INST]"}])
def test_any_other_does_not_chat_until_it_is_given_a_template(pull, caplog, texts):
    pull(f"{LIBRARY}/small/latest", CHATML, **texts)
    folder = model_folder("ollama:small")
    assert template_source(folder) is None
    assert f"cannot chat. To chat, save the model's chat_template.jinja as {folder}.jinja" in (
        caplog.text
    )
    folder.with_name(f"{folder.name}.jinja").write_text("Its own")
    assert template_source(model_folder("ollama:small")) == "Its own"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-5], "cannot be read"),
        (lambda text: text.replace("sha256:", "sha256:../"), "a digest is malformed"),
        (lambda text: text.replace("image.license", "image.adapter"), "LoRA adapter"),
        (lambda text: '{"layers": null}', "Ollama's cloud"),
    ],
)
def test_a_manifest_that_cannot_be_served_is_explained(pull, spoil, cause):
    manifest = pull(f"{LIBRARY}/small/latest", license="MIT")
    manifest.write_text(spoil(manifest.read_text()))
    with pytest.raises(ModelError, match=cause):
        model_folder("ollama:small")
