"""Each family of image encoder, held to transformers' own processor and model."""

import functools
import json
import queue
import shutil
import subprocess
import sys
import threading
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image
from transformers.models.gemma4_unified import modeling_gemma4_unified as unified

from hearth_kernels.ops import MAX_ROWS
from inference import hardware
from inference.http.errors import ApiError
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig
from inference.options import EngineOptions
from inference.pace import Pace
from inference.protocol import ChatRequest, Conversation, TokenizeRequest
from inference.request import Progress
from inference.server.loading import Loader
from inference.server.prompts import PromptWriter
from inference.text.tokenizer import Tokenizer
from inference.vision import encoder, worker
from inference.vision.registry import read_vision
from tests.inference.vision.families import VISION_FAMILIES, random_vision_model, retensor
from tests.support.pictures import claiming, data_url, saved

PLAIN = {"role": "user", "content": "Hi"}
ONE_OF_EACH = ["qwen3.5", "gemma 3", "gemma 4 e", "mistral 3"]


def noise(*size):
    pixels = np.random.default_rng(size).integers(0, 256, (*size[::-1], 3), np.uint8)
    return Image.fromarray(pixels)


def user(*parts, **details):
    """Each part is text, an image, or an image's file."""

    def written(part):
        if isinstance(part, str):
            return {"type": "text", "text": part}
        file = part if isinstance(part, bytes) else saved(part)
        return {"type": "image_url", "image_url": {"url": data_url(file), **details}}

    return {"role": "user", "content": [written(part) for part in parts]}


def their_inputs(tiny, turns, **settings):
    """A turn is a message, or the parts of a user's."""

    def written(part):
        return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}

    messages = [
        turn if isinstance(turn, dict) else {"role": "user", "content": [*map(written, turn)]}
        for turn in turns
    ]
    images = [part for turn in turns for part in turn if isinstance(part, Image.Image)]
    text = tiny.their_tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=False
    )
    processor = tiny.family.processor(tiny.their_tokenizer, **settings)
    return processor(text=[text], images=[images], return_tensors="pt", add_special_tokens=False)


def our_messages(turns, **details):
    return [turn if isinstance(turn, dict) else user(*turn, **details) for turn in turns]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    @functools.cache
    def build(name):
        tiny = random_vision_model(tmp_path_factory.mktemp("family"), VISION_FAMILIES[name])
        tiny.tokenizer = Tokenizer(tiny.folder)
        tiny.prompts = PromptWriter(tiny.folder, tiny.tokenizer)
        return tiny

    return build


@pytest.fixture
def copied(checkpoints, tmp_path):
    """A checkpoint that `change(folder)` has been at."""

    def copy(name, change):
        tiny = type(original := checkpoints(name))(**vars(original))
        tiny.folder = shutil.copytree(original.folder, tmp_path / "copy")
        change(tiny.folder)
        tiny.tokenizer = Tokenizer(tiny.folder)
        tiny.prompts = PromptWriter(tiny.folder, tiny.tokenizer)
        return tiny

    return copy


def editing(name, **fields):
    def change(folder):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | fields))

    return change


def retensoring(change):
    return functools.partial(retensor, change=change)


SYSTEM = {"role": "system", "content": "Be brief."}
FIRST = [SYSTEM, [noise(90, 50), "What is this?"]]
SECOND = [
    *FIRST,
    {"role": "assistant", "content": "Noise."},
    ["And", noise(21, 70), noise(40, 40), "these?"],
]


@pytest.fixture(scope="module")
def expected(checkpoints):
    """The prompt, and each of four greedy tokens' best alternatives."""

    @functools.cache
    def generate(name, length):
        tiny = checkpoints(name)
        inputs = their_inputs(tiny, SECOND[:length])
        # That model's `forward` also opens its full layers to a whole image. Its own mask for
        # images does not, nor do Gemma 4's other sizes or llama.cpp.
        with mock.patch.object(
            unified, "create_masks_for_generate", unified.create_masks_for_vision_model
        ):
            reply = tiny.model.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=4,
                eos_token_id=[],
                pad_token_id=0,
                output_logits=True,
                return_dict_in_generate=True,
            )
        return inputs["input_ids"][0].tolist(), torch.cat(reply.logits).log_softmax(-1).topk(3)

    return generate


def assert_scores(scores, best):
    alternatives = np.array([each.alternatives for each in scores])
    assert alternatives[..., 0].tolist() == best.indices.tolist()
    np.testing.assert_allclose(alternatives[..., 1], best.values, atol=1e-3)


@pytest.mark.parametrize("kernels", [None, "reference"])
@pytest.mark.parametrize("name", VISION_FAMILIES)
def test_a_chat_with_images_is_that_of_transformers(
    checkpoints, expected, served, monkeypatch, name, kernels
):
    """Its second turn has two more images, starts from the cache, and is read in small chunks."""
    model = served(checkpoints(name), quantization="none", kernels=kernels)
    for turns, chunk in ((FIRST, MAX_ROWS), (SECOND, 1)):
        monkeypatch.setattr(Pace, "tokens_within", lambda *_, chunk=chunk: chunk)
        prompt, best = expected(name, len(turns))
        request = model.request(*our_messages(turns), ignore_eos=True)
        assert request.prompt == prompt
        assert_scores(*model.run(request), best)
    assert model.cached > request.images[0].starts[-1]
    assert model.encoded == 3


@pytest.mark.parametrize("name", ["qwen3.5", "gemma 3", "gemma 4", "gemma 4 e", "mistral 3"])
def test_small_chunks_and_drafts_change_nothing(checkpoints, served, monkeypatch, name):
    tiny, fields = checkpoints(name), {"max_tokens": 24, "ignore_eos": True}
    monkeypatch.setattr(Pace, "tokens_within", lambda *_: MAX_ROWS)
    whole, chunked = served(tiny), served(tiny, speculation="ngram")
    request = whole.request(*our_messages(SECOND), **fields)
    at_once = whole.run(request)
    monkeypatch.setattr(Pace, "tokens_within", lambda *_: 1)
    assert chunked.run(request) == at_once


SIZES = [(1, 1), (640, 480), (37, 911), (1500, 20), (300, 300), (2100, 1400), (48, 16)]


@pytest.mark.parametrize(
    ("name", "stored", "detail", "theirs"),
    [
        (
            "qwen3.5",
            {"size": {"shortest_edge": 4096, "longest_edge": 1 << 24}},
            "low",
            {"size": {"shortest_edge": 4096, "longest_edge": 256 * 64}},
        ),
        ("gemma 4 e", {"max_soft_tokens": 280}, "auto", {"max_soft_tokens": 280}),
        ("gemma 4 e", {}, "high", {"max_soft_tokens": 1120}),
        ("gemma 4", {}, "high", {"max_soft_tokens": 280}),
        ("mistral 3", {"size": {"longest_edge": 1540}}, "auto", {"size": {"longest_edge": 256}}),
    ],
)
def test_an_image_of_any_shape_takes_the_tokens_that_transformers_gives_it(
    copied, name, stored, detail, theirs
):
    tiny = copied(name, editing("preprocessor_config.json", **stored))
    turns = [[*(Image.new("RGB", size) for size in SIZES), "?"]]
    ours = tiny.prompts.encode(Conversation(messages=our_messages(turns, detail=detail)))
    assert ours.tokens == their_inputs(tiny, turns, **theirs)["input_ids"][0].tolist()


@pytest.mark.parametrize("name", [*ONE_OF_EACH, "gemma 4"])
def test_any_image_is_counted_undecoded_and_within_bounds(copied, served, name):
    huge = {"size": {"longest_edge": 1 << 24, "shortest_edge": 65536}, "max_soft_tokens": 1120}
    tiny = copied(name, editing("preprocessor_config.json", **huge))
    model, vision = served(tiny), read_vision(tiny.folder)
    token = tiny.tokenizer.backend.token_to_id(vision.token)
    for size in [(8000, 8000), (60_000_000, 1), (1, 60_000_000), (3000, 2), (1, 1)]:
        for detail, most in [("low", 256), ("auto", 1120), ("high", 2048)]:
            asked = TokenizeRequest(messages=[user(claiming(*size), "?", detail=detail)])
            count = model.model.tokenize(asked).tokens.count(token)
            assert 0 < count <= (min(most, MAX_ROWS) if vision.sees_ahead else most)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_typed_image_tokens_stay_text(checkpoints, name):
    tiny = checkpoints(name)
    vision, image = read_vision(tiny.folder), noise(30, 30)
    spelling = [vision.placeholder, vision.token, *vision.borders]
    control = {tiny.tokenizer.backend.token_to_id(text) for text in spelling}

    def control_tokens(text):
        said = [{"role": role, "content": text} for role in ("system", "user", "assistant")]
        prompt = tiny.prompts.encode(Conversation(messages=[*said, user(text, image, text)]))
        return [token for token in prompt.tokens if token in control]

    assert control_tokens("".join(spelling)) == control_tokens("Hello") != []


@pytest.mark.parametrize("name", ["qwen3.5", "gemma 4"])
def test_another_image_of_the_same_size_hits_nothing_of_it(checkpoints, served, name):
    model, image = served(checkpoints(name)), noise(60, 60)
    first, other = (model.request(user(each, "?")) for each in (image, image.rotate(90)))
    assert first.prompt == other.prompt
    assert model.run(first) != model.run(other)
    assert model.cached <= other.images[0].starts[0]


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_one_large_tile_tells_its_progress_and_is_left_when_cancelled(
    checkpoints, served, monkeypatch, name
):
    reached, gate = threading.Event(), threading.Event()
    report = encoder.LazyEncoder._report

    def held(self, share):
        reached.set()
        gate.wait(120)
        report(self, share)

    monkeypatch.setattr(encoder.LazyEncoder, "_report", held)
    model = served(checkpoints(name))
    _, cancel = model.submit(model.request(user(noise(30, 30), "?")))
    assert reached.wait(120)
    cancel()
    gate.set()

    events, _ = model.submit(model.request(user(noise(31, 31), "?")))
    told = [events.get(timeout=120) for _ in range(2)]
    assert told == [Progress(0, 0, 0, 0), Progress(0, 0, 0, 0.5)]
    model.finish(events)
    assert model.encoded == 1


def test_a_chat_with_more_images_than_the_cache_holds_encodes_only_those_it_lacks(
    checkpoints, served, monkeypatch
):
    monkeypatch.setattr(worker, "CACHE_BYTES", 3 * 36 * 72 * 4)
    model = served(checkpoints("gemma 3"))
    request = model.request(user(*(noise(9, height) for height in range(1, 5)), "?"))
    assert model.run(request) == model.run(request)
    assert model.encoded == 4 + 1


def _without_tower(tensors):
    return {name: tensor for name, tensor in tensors.items() if "visual" not in name}


def _without_token(folder):
    for path in folder.glob("tokenizer*.json"):
        path.write_text(path.read_text().replace("image_pad", "unused"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (retensoring(_without_tower), "its weights lack the image encoder"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "it has no preprocessor"),
        (_without_token, "its tokenizer has no special token"),
    ],
)
def test_without_its_encoder_a_model_serves_text_and_says_so(copied, served, change, cause):
    assert_only_text(served(copied("qwen3.5", change)), cause)


def test_a_model_whose_encoder_we_do_not_run_starts_with_a_notice(copied, caplog):
    tiny = copied("mistral 3", editing("config.json", model_type="llava", architectures=[]))
    options = functools.partial(EngineOptions, cache_dir=tiny.folder, threads=1, kv_tokens=2048)
    model = Loader(options, None, False, lambda _: None).load(str(tiny.folder))
    try:
        assert "takes no images here" in caplog.text
        assert "takes no images here" in model.card()["notice"]
        assert model.card()["reads_images"] is False
        events = queue.SimpleQueue()
        model.engine.submit(
            model.plan_chat(ChatRequest(messages=[PLAIN], max_tokens=1)).requests, events.put
        )
        while not getattr(last := events.get(timeout=120), "finish_reason", None):
            pass
        assert not last.error
    finally:
        model.engine.close()


def test_a_quantized_encoder_is_read(checkpoints, copied):
    name = "model.visual.blocks.0.mlp.linear_fc1.weight"
    original = checkpoints("qwen3.5").model.get_parameter(name)
    codes = (original * 64).to(torch.float8_e4m3fn)

    def rows(change):
        folder = copied("qwen3.5", change).folder
        config = ModelConfig.read(folder)
        parts = read_vision(folder), Checkpoint(folder, config.quantization_config), config
        encode = encoder.LazyEncoder(*parts, "cpu", torch.get_num_threads())
        result = encode(np.array(noise(32, 32)), lambda _: None)
        shutil.rmtree(folder)
        return result

    def quantize(folder):
        retensor(folder, lambda old: old | {name: codes, f"{name}_scale": torch.tensor(1 / 64)})
        editing("config.json", quantization_config={"quant_method": "fp8"})(folder)

    widened = retensoring(lambda old: old | {name: codes.float() / 64})
    np.testing.assert_array_equal(rows(quantize), rows(widened))


def test_the_encoder_is_counted_before_it_is_loaded(checkpoints, served, monkeypatch):
    tiny = checkpoints("gemma 3")
    needed = read_vision(tiny.folder).memory(on_gpu=False)
    monkeypatch.setattr(hardware, "usable_memory", lambda: needed + 20_000_000)
    beside = served(tiny, kv_tokens=None)
    monkeypatch.setattr(hardware, "usable_memory", lambda: 20_000_000)
    alone = served(tiny, kv_tokens=None)

    assert beside.model.card()["reads_images"]
    assert beside.engine.kv_tokens == alone.engine.kv_tokens < 65536
    assert_only_text(alone, "no room for its 0.8 GB image encoder")


def assert_only_text(model, cause):
    assert model.model.card()["reads_images"] is False
    assert all(model.run(model.request(PLAIN)))
    with pytest.raises(ApiError, match=f"reads only text.*{cause}"):
        model.request(user(noise(9, 9), "?"))


def test_a_model_whose_encoder_is_unsupported_serves_text_and_says_why(copied, served):
    def change(folder):
        vision = json.loads((folder / "config.json").read_text())["vision_config"]
        editing("config.json", vision_config=vision | {"hidden_act": "relu"})(folder)

    assert_only_text(served(copied("gemma 3", change)), "vision_config.hidden_act")


def test_a_damaged_encoder_fails_its_images_with_the_cause(copied, served):
    name = "model.visual.blocks.1.norm1.weight"
    model = served(copied("qwen3.5", retensoring(lambda all_: all_ | {name: torch.ones(3)})))
    events, _ = model.submit(model.request(user(noise(9, 9), "?")))
    assert f"{name} is F32 [3]" in model.finish(events)[-1].error
    assert all(model.run(model.request(PLAIN)))


def test_a_chat_of_text_does_without_pytorch(checkpoints, served):
    tiny = checkpoints("gemma 4 e")
    served(tiny)  # packs it
    script = f"""
import pathlib, queue, sys
from inference.engine import Engine
from inference.options import EngineOptions
from inference.request import Request
folder, events = pathlib.Path({str(tiny.folder)!r}), queue.SimpleQueue()
engine = Engine(EngineOptions(folder, cache_dir=folder, threads=1, kv_tokens=512))
engine.submit([Request([1, 2, 3], 1)], events.put)
while not getattr(events.get(timeout=60), "finish_reason", None): pass
print(engine.no_images, "torch" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["None", "False"]
