"""The Llama family's decoder. Biases and QK norms are used where the checkpoint has them."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from hearth_kernels.ops import Attention, Geometry, Linear, Norm, Ops, Rows, Weight
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig

_TYPICAL_TEXT = Path(__file__).with_name("typical_text.txt")


@dataclass(frozen=True)
class Layer:
    attention_norm: Norm
    qkv: Linear
    attention: Attention
    out: Linear
    mlp_norm: Norm
    gate_and_up: Linear
    down: Linear


class Decoder:
    def __init__(self, folder: Path) -> None:
        self.config = config = ModelConfig.read(folder)
        self._checkpoint = checkpoint = Checkpoint(folder)
        self.name, self.fingerprint = checkpoint.name, checkpoint.fingerprint
        self.geometry = Geometry(
            layers=config.num_hidden_layers,
            heads=config.num_attention_heads,
            kv_heads=config.kv_heads,
            vocab_size=config.vocab_size,
            frequencies=config.frequencies(),
        )
        table = (config.vocab_size, config.hidden_size)
        head = "model.embed_tokens" if config.tie_word_embeddings else "lm_head"
        self.embedding = checkpoint.weight({"model.embed_tokens.weight": table})
        self.layers = [self._layer(index) for index in range(config.num_hidden_layers)]
        self.final_norm = self._norm("model.norm", config.hidden_size)
        self.head = Linear(checkpoint.weight({f"{head}.weight": table}), sensitive=True)

    def forward(self, ops: Ops[Rows]) -> Rows:
        x = ops.embed(self.embedding)
        for layer in self.layers:
            qkv = ops.linear(x, layer.qkv, norm=layer.attention_norm)
            mixed = ops.attention(qkv, layer.attention)
            if layer is self.layers[-1]:  # the other rows have left their keys and values
                x, mixed = ops.select(x), ops.select(mixed)
            x = ops.linear(mixed, layer.out, residual=x)
            hidden = ops.swiglu(x, layer.gate_and_up, norm=layer.mlp_norm)
            x = ops.linear(hidden, layer.down, residual=x)
        return ops.linear(x, self.head, norm=self.final_norm)

    @property
    def layer_weights(self) -> int:
        layer = self.layers[0]
        matrices = (layer.qkv, layer.out, layer.gate_and_up, layer.down)
        return len(self.layers) * sum(math.prod(linear.weight.shape) for linear in matrices)

    @property
    def head_weights(self) -> int:
        return math.prod(self.head.weight.shape)

    def typical_tokens(self) -> Sequence[int]:
        path, vocabulary = self._checkpoint.folder / "tokenizer.json", range(self.config.vocab_size)
        if not path.exists():
            return random.Random(0).choices(vocabulary, k=256)
        ids = Tokenizer.from_file(str(path)).encode(_TYPICAL_TEXT.read_text("utf-8")).ids
        return [token % len(vocabulary) for token in ids[: min(1024, self.config.context_length)]]

    def _layer(self, index: int) -> Layer:
        config, prefix = self.config, f"model.layers.{index}"
        hidden, wide, head = config.hidden_size, config.intermediate_size, config.head_size
        queries, keys = config.num_attention_heads * head, config.kv_heads * head
        attention, mlp = f"{prefix}.self_attn", f"{prefix}.mlp"
        has_qk_norm = f"{attention}.q_norm.weight" in self._checkpoint
        qk_norms = [self._norm(f"{attention}.{part}_norm", head) for part in "qk" if has_qk_norm]
        return Layer(
            attention_norm=self._norm(f"{prefix}.input_layernorm", hidden),
            qkv=self._linear(attention, hidden, q_proj=queries, k_proj=keys, v_proj=keys),
            attention=Attention(index, *qk_norms),
            out=self._linear(attention, queries, o_proj=hidden),
            mlp_norm=self._norm(f"{prefix}.post_attention_layernorm", hidden),
            gate_and_up=self._linear(mlp, hidden, gate_proj=wide, up_proj=wide),
            down=self._linear(mlp, wide, down_proj=hidden),
        )

    def _linear(self, prefix: str, inputs: int, **outputs: int) -> Linear:
        def stacked(kind: str, *rest: int) -> Weight:
            parts = {f"{prefix}.{name}.{kind}": (rows, *rest) for name, rows in outputs.items()}
            return self._checkpoint.weight(parts)

        has_bias = f"{prefix}.{next(iter(outputs))}.bias" in self._checkpoint
        return Linear(stacked("weight", inputs), stacked("bias") if has_bias else None)

    def _norm(self, name: str, size: int) -> Norm:
        return Norm(self._checkpoint.weight({f"{name}.weight": (size,)}), self.config.rms_norm_eps)
