"""Images in the engine: held to transformers, cached by their hash, and never in a step's way."""

import dataclasses
import threading

import numpy as np
import pytest
import torch
from PIL import Image

from inference.http.errors import ApiError
from inference.hub import model_folder
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig
from inference.protocol import Conversation
from inference.text.files import template_source
from inference.text.template import ChatTemplate
from inference.vision.encoder import LazyEncoder
from inference.vision.picture import Picture
from inference.vision.registry import read_vision
from tests.support.engines import VISION_MODEL, EngineProcess, official_client
from tests.support.pictures import asking, claiming, disc, photo, saved

RED, BLUE = saved(disc("red")), saved(disc("blue"))
FOLLOW_UP = [{"role": "assistant", "content": "A disc."}, {"role": "user", "content": "Sure?"}]


def their_inputs(folder, question, images, edge):
    from transformers import Idefics3Processor, PreTrainedTokenizerFast
    from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

    vision = read_vision(folder)
    tower = vision.vision_config
    processor = Idefics3Processor(
        Idefics3ImageProcessorPil(
            size={"longest_edge": edge}, max_image_size={"longest_edge": tower.image_size}
        ),
        PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json")),
        image_seq_len=(tower.patches // vision.scale_factor) ** 2,
        chat_template=template_source(folder),
    )
    content = [{"type": "image"}] * len(images) + [{"type": "text", "text": question}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    return processor(text=text, images=[images], return_tensors="pt")


def noise(size):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8))


@pytest.mark.parametrize(
    ("size", "detail", "edge"),
    [
        ((320, 240), "high", 256),
        ((97, 301), "high", 256),
        ((900, 3), "high", 256),
        ((1, 1), "high", 256),
        ((333, 170), "auto", 128),
        ((40, 60), "auto", 64),
        ((320, 240), "low", 64),
    ],
)
def test_tokens_and_tiles_are_those_of_transformers(tiny_vision, size, detail, edge):
    theirs = their_inputs(tiny_vision.folder, "What?", [noise(size)], edge)

    message = asking("What?", saved(noise(size)), detail=detail)
    prompt = tiny_vision.prompts.encode(Conversation(messages=[message]))

    assert prompt.tokens == theirs["input_ids"][0].tolist()
    ours = np.stack(prompt.images().images[0].cut()).transpose(0, 3, 1, 2) / 127.5 - 1
    np.testing.assert_allclose(ours, theirs["pixel_values"][0], atol=1e-6)


@pytest.mark.parametrize("kernels", [None, "reference"])
def test_logits_are_those_of_transformers(tiny_vision, served, kernels):
    images = [noise((200, 150)), disc(size=(90, 300))]
    inputs = their_inputs(tiny_vision.folder, "What?", images, 256)
    expected = tiny_vision.model(**inputs).logits[0, -1].log_softmax(-1).topk(3)

    model = served(quantization="none", kernels=kernels)
    (scores,) = model.run(model.request(asking("What?", *map(saved, images), detail="high")))

    tokens, logprobs = zip(*scores[0].alternatives, strict=True)
    assert list(tokens) == expected.indices.tolist()
    assert logprobs == pytest.approx(expected.values.tolist(), abs=1e-3)


def test_a_follow_up_encodes_nothing_and_another_image_hits_nothing(served):
    model, fresh = served(), served()
    first = model.request(asking("What?", RED))
    red = model.run(first)
    assert model.encoded == 5

    model.run(model.request(asking("What?", RED), *FOLLOW_UP))
    assert (model.encoded, model.cached) == (5, len(first.prompt) // 16 * 16)

    other = model.request(asking("What?", BLUE))
    assert other.prompt == first.prompt
    assert red != model.run(other) == fresh.run(other)
    assert (model.encoded, model.cached) == (10, 0)


def test_what_comes_before_another_image_is_still_shared(served):
    model = served()
    model.run(model.request(asking("What?", RED, RED)))
    second = model.request(asking("What?", RED, BLUE))
    model.run(second)
    assert model.cached == second.images[1].starts[0] // 16 * 16


def test_embeddings_do_not_cross_salts(served):
    model = served()
    for salt in ("ada", "ben"):
        model.run(model.request(asking("What?", RED, detail="low"), cache_salt=salt))
    assert model.encoded == 2


@pytest.mark.parametrize(
    ("options", "proof"),
    [
        ({"kv_tokens": 256, "spill_bytes": 0}, "preemptions"),
        ({"speculation": "ngram"}, "drafted_tokens"),
        ({"speculation": "draft"}, "drafted_tokens"),
    ],
    ids=str,
)
def test_a_reply_does_not_depend_on_how_it_was_computed(tiny_vision, served, options, proof):
    calm, crowded = served(), served(draft_model=tiny_vision.folder, **options)
    requests = [
        calm.request(asking("What?", image), max_tokens=110, ignore_eos=True)
        for image in (RED, BLUE)
    ]
    alone = [calm.run(request)[0] for request in requests]
    crowded.run(*(dataclasses.replace(request, max_tokens=1) for request in requests))

    assert crowded.run(*requests) == alone
    assert getattr(crowded.engine.stats(), proof) > 0
    assert crowded.encoded == 10


def test_others_are_served_while_an_image_is_encoded_and_leaving_ends_that(served):
    model, reached, gate = served(), threading.Event(), threading.Event()
    model.run(known := model.request(asking("What?", BLUE, detail="low")))
    slow = model.request(asking("What?", RED))

    def cut():
        reached.set()
        gate.wait(120)
        return slow.images[0].cut()

    held = dataclasses.replace(slow, images=[dataclasses.replace(slow.images[0], cut=cut)])
    events, cancel = model.submit(held)
    assert reached.wait(120)
    assert events.get(timeout=120).images_read == 0
    assert all(model.run(model.request({"role": "user", "content": "Hi"}), known))

    cancel()
    gate.set()
    model.run(model.request(asking("What?", RED, detail="low")))
    assert model.encoded == 2, "none of the five tiles"


def test_a_failing_image_fails_only_its_request(served):
    model = served()
    request = model.request(asking("What?", RED))
    broken = dataclasses.replace(request.images[0], cut=lambda: 1 / 0)
    events, _ = model.submit(dataclasses.replace(request, images=[broken]))
    assert "could not be encoded" in model.finish(events)[-1].error
    assert all(model.run(request))


def test_a_typed_placeholder_stays_text(served):
    request = served().request(asking("<image><fake_token_around_image>", RED, detail="low"))
    assert (request.prompt.count(49190), request.prompt.count(49189)) == (16, 2)


def test_a_template_that_takes_only_parts_gets_them_without_images_too(tiny_vision):
    template = ChatTemplate(template_source(tiny_vision.folder), {})
    assert "User: Hi" in template.render([{"role": "user", "content": "Hi"}], prompt_reply=True)


def test_rotation_transparency_and_depth_read_as_the_plain_image():
    plain, grey = disc(), disc().convert("L")
    clear = plain.convert("RGBA")
    clear.paste((0, 0, 0, 0), (300, 0, 320, 240))
    deep = Image.fromarray(np.array(grey).astype(np.uint16) * 257)
    for file, expected in [
        (photo(plain, "PNG"), plain),
        (photo(plain, "WEBP", lossless=True), plain),
        (saved(clear), plain),
        (saved(deep), grey.convert("RGB")),
    ]:
        picture = Picture(file)
        assert (picture.size, picture.pixels().tobytes()) == (plain.size, expected.tobytes())


def linking(url):
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (asking("?", claiming(9000, 9000)), "more than 64 million pixels"),
        (asking("?", claiming(60000, 60000)), "more than 64 million pixels"),
        (asking("?", RED[: len(RED) // 2]), "damaged"),
        (asking("?", saved(noise((99, 99)), "JPEG")[:-900]), "damaged"),
        (asking("?", b"<svg/>"), "not a PNG"),
        (asking("?", *[RED] * 65), "at most 64 images"),
        (asking("?", *[RED] * 20), "context length"),
        (asking("?", RED) | {"role": "system"}, "only a user message"),
        (linking("https://example.invalid/cat.png"), "not fetched"),
        (linking("data:image/png;base64,é"), "base64"),
        (linking(""), "Field required"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(served, message, cause):
    with pytest.raises(ApiError, match=cause) as refusal:
        served().request(message)
    assert refusal.value.status == 400


def test_the_real_model_agrees_with_transformers_and_answers_over_http():
    from transformers import Idefics3ForConditionalGeneration

    folder, question = model_folder(VISION_MODEL), "What colour is the circle?"
    inputs = their_inputs(folder, question, [disc()], 512)
    reference = Idefics3ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    with torch.inference_mode():
        theirs = reference(**inputs)
    tile = (inputs["pixel_values"][0, 0].permute(1, 2, 0) * 127.5 + 127.5).round().byte().numpy()
    parts = read_vision(folder), Checkpoint(folder), ModelConfig.read(folder)
    ours = LazyEncoder(*parts, "cpu", torch.get_num_threads())(tile, lambda _: None)
    expected = torch.cat(theirs.image_outputs.pooler_output).reshape(ours.shape).numpy()
    assert np.abs(ours - expected).max() < 1e-4 * np.abs(expected).max()

    with EngineProcess(model=VISION_MODEL) as engine, official_client(engine.url) as client:

        def ask(*messages, **fields):
            return client.chat.completions.create(
                model="default", messages=messages, temperature=0, max_tokens=20, **fields
            )

        first = ask(asking(question, RED), logprobs=True)
        reply, best = first.choices[0].message.content, theirs.logits[0, -1].log_softmax(-1).max()
        assert "red" in reply.lower()
        assert reply == reply.lstrip()
        assert first.choices[0].logprobs.content[0].logprob == pytest.approx(best.item(), abs=0.15)

        said = {"role": "assistant", "content": reply}
        second = ask(asking(question, RED), said, {"role": "user", "content": "And behind it?"})
        cached = second.usage.prompt_tokens_details.cached_tokens
        assert cached == (first.usage.total_tokens - 1) // 16 * 16
        assert engine.stats()["encoded_tiles"] == 1
        assert "blue" in ask(asking(question, BLUE)).choices[0].message.content.lower()
