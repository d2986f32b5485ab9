"""A model's image encoder, which is loaded for the first image, so text never pays for it."""

from collections.abc import Callable
from functools import cached_property

from hearth_kernels.ops import Embeddings
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig
from inference.request import Tile
from inference.vision.family import Encoder, Vision


class LazyEncoder:
    """For one thread."""

    def __init__(
        self, vision: Vision, checkpoint: Checkpoint, model: ModelConfig, device: str, threads: int
    ) -> None:
        self._vision, self._checkpoint, self._model = vision, checkpoint, model
        self._device, self._threads = device, threads

    def __call__(self, tile: Tile, on_layer: Callable[[float], None]) -> Embeddings:
        self._on_layer = on_layer
        return self._loaded(tile)

    @cached_property
    def _loaded(self) -> Encoder:
        import torch

        from inference.vision.towers import Towers

        torch.set_num_threads(self._threads)
        towers = Towers(self._checkpoint, self._model, self._device, self._report)
        return self._vision.load(towers)

    def _report(self, share: float) -> None:
        self._on_layer(share)
