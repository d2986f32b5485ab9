"""Runs transformers' own vision modules, with only their weights, in float32."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from hearth_kernels.weights import Quantized
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig
from inference.request import Tile
from inference.vision.preprocessing import Preprocessing


class Towers:
    """`on_layer` is told the share of a tile that is done, and may raise to abandon it."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        model: ModelConfig,
        device: str,
        on_layer: Callable[[float], None],
    ) -> None:
        self.checkpoint, self.model, self.device = checkpoint, model, device
        self.on_layer = on_layer

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(self.checkpoint.folder, trust_remote_code=False)

    def tower(self, *prefixes: str) -> Any:
        """The model that `vision_config` describes."""
        from transformers import AutoModel

        build: Callable[..., nn.Module] = AutoModel.from_config
        return self.module(lambda: build(self.config.vision_config, dtype=torch.float32), *prefixes)

    def module(self, build: Callable[[], nn.Module], *prefixes: str, unstored: str = "") -> Any:
        """Filled from under any of these prefixes. A stored name may lack `unstored`."""
        from transformers.initialization import no_init_weights

        with no_init_weights():  # so its own tensors are never touched, and take no memory
            module = build().eval().requires_grad_(False)
        linears = {
            f"{name}.weight": part
            for name, part in module.named_modules()
            if isinstance(part, nn.Linear)
        }
        tensors = {}
        for name, empty in module.state_dict().items():
            names = [
                start + end for start in prefixes for end in (name, name.removeprefix(unstored))
            ]
            tensors[name] = self._read(names, tuple(empty.shape), is_matrix=name in linears)
        module.load_state_dict(tensors, assign=True)
        module.to(self.device)
        for linear in linears.values():
            parametrize.register_parametrization(linear, "weight", _Widen(), unsafe=True)
        return module

    def report(self, layers: Iterable[nn.Module]) -> None:
        """Have `on_layer` called between these."""
        layers = list(layers)
        for done, layer in enumerate(layers[1:], 1):
            layer.register_forward_pre_hook(lambda *_, n=done: self.on_layer(n / len(layers)))

    def pixels(self, tile: Tile, settings: Preprocessing) -> Tensor:
        """[height, width, RGB], in the range that the model was trained on."""
        pixels = torch.from_numpy(tile).to(self.device) / 255
        if not settings.do_normalize:
            return pixels
        centred = pixels - pixels.new_tensor(settings.image_mean)
        return centred / pixels.new_tensor(settings.image_std)

    def _read(self, names: list[str], shape: tuple[int, ...], is_matrix: bool) -> Tensor:
        """Under the first of these names that is there. A matrix keeps its 16 bits."""
        checkpoint, names = self.checkpoint, [*names, *(f"model.{name}" for name in names)]
        if is_matrix:  # it may be quantized, and then has other names
            stems = [name.removesuffix(".weight") for name in names]
            stem = next((each for each in stems if each in self._stems), stems[0])
            matrix = checkpoint.matrix(stem, *shape).stored()
            return matrix.floats().bfloat16() if isinstance(matrix, Quantized) else matrix
        name = next((name for name in names if name in checkpoint), names[0])
        if not shape and name in checkpoint:
            return checkpoint.stored[name].read().float()
        return checkpoint.weight({name: shape or (1,)}).read().float()

    @cached_property
    def _stems(self) -> set[str]:
        return {name.rpartition(".")[0] for name in self.checkpoint.stored}


class _Widen(nn.Module):
    """Each time a matrix is used, which costs little beside its product with a whole image."""

    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


def squares(grid: Tensor, side: int) -> Tensor:
    """[height, width, ...] as [rows, columns, side, side, ...]."""
    rows, columns = grid.shape[0] // side, grid.shape[1] // side
    return grid.reshape(rows, side, columns, side, *grid.shape[2:]).transpose(1, 2)
