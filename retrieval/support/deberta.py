"""A DeBERTa-v3 classifier's forward pass, without transformers.

Importing that takes longer than judging a reply, and it projects every relative position anew for
each text, which doubles the cost of a short one. The table of tokens, two thirds of the weights,
stays in its file.
"""

import json
import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from retrieval.support.products import Product, Products

_NEEDS = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "share_att_key": True,
    "type_vocab_size": 0,
}


class Deberta:
    def __init__(self, folder: Path) -> None:
        self._config = config = json.loads((folder / "config.json").read_text())
        if odd := [name for name, value in _NEEDS.items() if config.get(name) != value]:
            raise ValueError(f"It is not a DeBERTa-v3 classifier: see {odd[0]} in its config.")
        self.labels = [config["id2label"][str(at)].lower() for at in range(len(config["id2label"]))]
        self.longest: int = config["max_position_embeddings"]
        stored = load_file(folder / "model.safetensors")
        self._weights = {name.removeprefix("deberta."): each for name, each in stored.items()}
        products = Products(self.longest)
        self._products: dict[str, Product] = {
            name.removesuffix(".weight"): products.of(*self._pair(name.removesuffix(".weight")))
            for name in self._weights
            if name.endswith(("_proj.weight", ".dense.weight", "classifier.weight"))
        }
        places = self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder")
        self._layers = {
            layer: (self._heads(places, layer, "query"), self._heads(places, layer, "key"))
            for layer in (f"encoder.layer.{at}" for at in range(config["num_hidden_layers"]))
        }

    def logits(self, tokens: list[int]) -> Tensor:
        states = self._norm(
            self._weights["embeddings.word_embeddings.weight"][tokens], "embeddings"
        )
        buckets = self._buckets(len(tokens))
        for layer in self._layers:
            attended = self._attend(states, layer, buckets)
            states = self._add(states, attended, f"{layer}.attention.output")
            inner = functional.gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._add(states, inner, f"{layer}.output")
        pooled = functional.gelu(self._linear(states[:1], "pooler.dense"))
        return self._linear(pooled, "classifier")[0]

    def _attend(self, states: Tensor, layer: str, buckets: Tensor) -> Tensor:
        query, key, value = (self._heads(states, layer, each) for each in ("query", "key", "value"))
        first, last = int(buckets.min()), int(buckets.max())
        place_query, place_key = (each[:, first : last + 1] for each in self._layers[layer])
        index = (buckets - first).expand(len(query), -1, -1)
        scores = query @ key.mT
        scores += (query @ place_key.mT).gather(2, index)
        scores += (key @ place_query.mT).gather(2, index.mT).mT
        weights = (scores / math.sqrt(3 * query.shape[-1])).softmax(-1)
        return (weights @ value).transpose(0, 1).flatten(1)

    def _buckets(self, length: int) -> Tensor:
        """[query, key]: a row of the positions' table. Far distances share rows, by logarithm."""
        span = self._config["position_buckets"]
        near = span // 2
        offsets = torch.arange(length)[:, None] - torch.arange(length)
        growth = (offsets.abs().clamp(min=near) / near).log() / math.log((self.longest - 1) / near)
        far = ((growth * (near - 1)).ceil().long() + near) * offsets.sign()
        return torch.clamp(torch.where(offsets.abs() <= near, offsets, far) + span, 0, 2 * span - 1)

    def _heads(self, states: Tensor, layer: str, part: str) -> Tensor:
        projected = self._linear(states, f"{layer}.attention.self.{part}_proj")
        return projected.view(len(states), self._config["num_attention_heads"], -1).transpose(0, 1)

    def _add(self, states: Tensor, inner: Tensor, name: str) -> Tensor:
        return self._norm(states + self._linear(inner, f"{name}.dense"), name)

    def _linear(self, states: Tensor, name: str) -> Tensor:
        return self._products[name](states)

    def _norm(self, states: Tensor, name: str) -> Tensor:
        pair = self._pair(f"{name}.LayerNorm")
        return functional.layer_norm(
            states.float(), states.shape[-1:], *pair, self._config["layer_norm_eps"]
        )

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"].float(), self._weights[f"{name}.bias"].float()
