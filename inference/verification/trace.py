"""What transformers makes of a text: the rows between its layers, and its last logits."""

import os
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import torch
from torch import Tensor

from inference.models.decoder import Decoder
from inference.transformers_backend.skeleton import skeleton
from inference.transformers_backend.tensors import TransformersTensors
from inference.verification.on_disk import attach

SCORED_TOKENS = 64


class Trace:
    """Boundary 0 is the embeddings, and boundary n follows n layers. They are kept in `file`."""

    def __init__(
        self,
        decoder: Decoder,
        tokens: Sequence[int],
        file: BinaryIO,
        on_layer: Callable[[int], None],
        *,
        is_long: bool = False,
    ) -> None:
        self.tokens, self._file, self._width = tokens, file, decoder.config.hidden_size
        self.boundaries, self.is_long = 0, is_long
        model = skeleton(decoder.checkpoint.folder, torch.float32, experts="eager")
        if is_long and not decoder.geometry.is_long(len(tokens)):  # which spares a long text
            ropes = model.config.get_text_config(decoder=True).rope_parameters
            for rope in (ropes, *ropes.values()):
                if isinstance(rope, dict) and "long_factor" in rope:
                    rope["short_factor"] = rope["long_factor"]
        tensors = TransformersTensors(decoder.checkpoint.folder, model)
        self.read_by_us = tensors.read_by_us
        attach(model, tensors)

        def keep(rows: Any) -> None:
            rows = rows[0] if isinstance(rows, tuple) else rows
            file.write(rows.reshape(len(tokens), self._width).contiguous().numpy().data)
            on_layer(self.boundaries)
            self.boundaries += 1

        layers = model.get_decoder().layers
        layers[0].register_forward_pre_hook(lambda _, inputs: keep(inputs))
        for layer in layers:
            layer.register_forward_hook(lambda _, inputs, output: keep(output))
        scored = torch.arange(len(tokens))[-SCORED_TOKENS:]
        result = model(input_ids=torch.tensor([tokens]), use_cache=False, logits_to_keep=scored)
        self.logits: Tensor = result.logits[0]
        file.flush()

    def rows(self, boundary: int, tokens: range) -> Tensor:
        rows = torch.empty(len(tokens), self._width)
        offset = (boundary * len(self.tokens) + tokens.start) * rows[0].nbytes
        os.preadv(self._file.fileno(), [rows.numpy().data], offset)
        return rows
