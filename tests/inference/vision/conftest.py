import json
import shutil
import threading
from functools import partial
from queue import SimpleQueue

import pytest
import torch

from inference.engine import Engine
from inference.hub import model_folder
from inference.options import EngineOptions
from inference.protocol import ChatRequest
from inference.request import Output
from inference.server.model import ServedModel
from inference.server.prompts import PromptWriter
from inference.text.tokenizer import Tokenizer
from tests.support.engines import VISION_MODEL
from tests.support.models import AWKWARD


class Tiny:
    """The real model's tokenizer and template around small random weights, with tiles of 64."""

    def __init__(self, folder):
        from transformers import Idefics3Config, Idefics3ForConditionalGeneration

        self.folder, real = folder, model_folder(VISION_MODEL)
        torch.manual_seed(0)
        config = Idefics3Config(
            text_config=AWKWARD | {"model_type": "llama", "vocab_size": 49280, "pad_token_id": 2},
            vision_config={
                "hidden_size": 24,
                "intermediate_size": 40,
                "num_hidden_layers": 2,
                "num_attention_heads": 3,
                "image_size": 64,
                "patch_size": 8,
            },
            image_token_id=49190,
            pad_token_id=2,
        )
        self.model = Idefics3ForConditionalGeneration(config).eval().requires_grad_(False)
        for parameter in self.model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
        self.model.save_pretrained(folder)
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(real / name, folder)
        sizes = {"size": {"longest_edge": 256}, "max_image_size": {"longest_edge": 64}}
        (folder / "preprocessor_config.json").write_text(json.dumps(sizes))
        self.tokenizer = Tokenizer(folder)
        self.prompts = PromptWriter(folder, self.tokenizer)


class Served:
    def __init__(self, tiny, **options):
        options = {"speculation": "off", "kv_tokens": 2048, "threads": 1} | options
        self.engine = Engine(EngineOptions(tiny.folder, cache_dir=tiny.folder, **options))
        self.model = ServedModel("tiny", tiny.tokenizer, tiny.prompts, self.engine)

    def request(self, *messages, **fields):
        fields = {"max_tokens": 4, "temperature": 0, "logprobs": True, "top_logprobs": 3} | fields
        return self.model.plan_chat(ChatRequest(messages=list(messages), **fields)).requests[0]

    def submit(self, request):
        events = SimpleQueue()
        return events, self.engine.submit([request], events.put)

    def finish(self, events):
        outputs = []
        while not (outputs and outputs[-1].finish_reason):
            if isinstance(event := events.get(timeout=120), Output):
                outputs.append(event)
        return outputs

    def run(self, *requests):
        """The logprobs of each. `cached` is then that of the last."""
        all_in = threading.Event()  # or the first might end before the second has come
        self.engine._commands.put(partial(all_in.wait, 120))
        submitted = [*map(self.submit, requests)]
        all_in.set()
        finished = [self.finish(events) for events, _ in submitted]
        assert not any(outputs[-1].error for outputs in finished)
        self.cached = finished[-1][0].cached_tokens
        return [[each for output in outputs for each in output.logprobs] for outputs in finished]

    @property
    def encoded(self):
        return self.engine.stats().encoded_tiles


@pytest.fixture(scope="session")
def tiny_vision(tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("vision"))


@pytest.fixture
def served(request):
    started = []

    def start(tiny=None, **options):
        started.append(Served(tiny or request.getfixturevalue("tiny_vision"), **options))
        return started[-1]

    yield start
    for each in started:
        each.engine.close()
