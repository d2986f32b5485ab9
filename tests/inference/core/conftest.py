from collections import defaultdict

import pytest
import torch

from inference.assembly import Assembly
from inference.options import EngineOptions
from inference.request import Output
from tests.support.models import random_model


@pytest.fixture(scope="package")
def tiny(tmp_path_factory):
    """A model's folder. Its `draft` is the same with noise: often right, and often wrong."""
    return with_draft(tmp_path_factory.mktemp("tiny"))


def with_draft(folder, **config):
    model = random_model(folder, **config)
    for parameter in model.parameters():
        parameter.add_(0.01 * torch.randn_like(parameter))
    model.save_pretrained(folder / "draft")
    return folder


class Stepped:
    """An engine without its thread, so that a test decides what arrives between which steps."""

    def __init__(self, folder, budget=None, **options):
        options = {"speculation": "off", "kv_tokens": 4096, "cache_dir": folder} | options
        self.stepper = Assembly(EngineOptions(folder, **options), budget).stepper
        self.events = defaultdict(list)

    def add(self, request):
        index = len(self.events)
        return self.stepper.add(request, index, self.events[index].append)

    def run(self, *requests):
        """The tokens of each."""
        first = len(self.events)
        for request in requests:
            self.add(request)
        while self.stepper.busy:
            self.stepper.step()
        assert self.stepper.stats().blocks_in_use == 0
        return [self.collect(index, "tokens") for index in range(first, len(self.events))]

    def collect(self, index, field):
        return [item for output in self.outputs(index) for item in getattr(output, field)]

    def outputs(self, index):
        return [event for event in self.events[index] if isinstance(event, Output)]


@pytest.fixture
def stepped(tiny):
    return lambda folder=tiny, **options: Stepped(folder, **options)
