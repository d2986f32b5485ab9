"""One decoder for every family. Biases and QK norms are used where the checkpoint has them."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from hearth_kernels.ops import Attention, Experts, Geometry, Linear, Norm, Ops, Rows
from hearth_kernels.weights import Weight
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig

_TYPICAL_TEXT = Path(__file__).with_name("typical_text.txt")


@dataclass(frozen=True)
class Mlp:
    gate_and_up: Linear
    down: Linear


@dataclass(frozen=True)
class Layer:
    attention_norm: Norm
    qkv: Linear
    attention: Attention
    out: Linear
    mlp_norm: Norm
    mlp: Mlp | Experts


class Decoder:
    def __init__(self, folder: Path) -> None:
        self.config = config = ModelConfig.read(folder)
        self._checkpoint = checkpoint = Checkpoint(folder)
        self.layer_weights = config.layer_weights(active=True)  # that each token goes through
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
        self.head = Linear(
            checkpoint.matrix(head, *table, config.quantization_config), sensitive=True
        )

    def forward(self, ops: Ops[Rows]) -> Rows:
        x = ops.embed(self.embedding)
        for layer in self.layers:
            qkv = ops.linear(x, layer.qkv, norm=layer.attention_norm)
            mixed = ops.attention(qkv, layer.attention)
            if layer is self.layers[-1]:  # the other rows have left their keys and values
                x, mixed = ops.select(x), ops.select(mixed)
            x = ops.linear(mixed, layer.out, residual=x)
            if isinstance(layer.mlp, Experts):
                x = ops.experts(x, layer.mlp, norm=layer.mlp_norm, residual=x)
            else:
                hidden = ops.swiglu(x, layer.mlp.gate_and_up, norm=layer.mlp_norm)
                x = ops.linear(hidden, layer.mlp.down, residual=x)
        return ops.linear(x, self.head, norm=self.final_norm)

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
        hidden, head = config.hidden_size, config.head_size
        queries, keys = config.num_attention_heads * head, config.kv_heads * head
        attention = f"{prefix}.self_attn"
        query_norm, key_norm = (
            self._norm(name, head) if f"{attention}.q_norm.weight" in self._checkpoint else None
            for name in (f"{attention}.q_norm", f"{attention}.k_norm")
        )
        return Layer(
            attention_norm=self._norm(f"{prefix}.input_layernorm", hidden),
            qkv=self._linear(attention, hidden, q_proj=queries, k_proj=keys, v_proj=keys),
            attention=Attention(
                index, query_norm, key_norm, config.window(index), config.score_factor
            ),
            out=self._linear(attention, queries, o_proj=hidden),
            mlp_norm=self._norm(f"{prefix}.post_attention_layernorm", hidden),
            mlp=self._experts(prefix)
            if config.has_experts(index)
            else self._mlp(f"{prefix}.mlp", config.intermediate_size),
        )

    def _experts(self, layer: str) -> Experts:
        config, is_mixtral = self.config, self.config.model_type == "mixtral"
        prefix = f"{layer}.block_sparse_moe" if is_mixtral else f"{layer}.mlp"
        names = ("w1", "w3", "w2") if is_mixtral else ()
        experts = [
            self._mlp(f"{prefix}.experts.{expert}", config.expert_size, *names)
            for expert in range(config.num_experts)
        ]
        return Experts(
            router=self._linear(prefix, config.hidden_size, gate=config.num_experts),
            gate_and_up=tuple(expert.gate_and_up for expert in experts),
            down=tuple(expert.down for expert in experts),
            active=config.num_experts_per_tok,
            normalize=is_mixtral or config.norm_topk_prob,
        )

    def _mlp(
        self,
        prefix: str,
        wide: int,
        gate: str = "gate_proj",
        up: str = "up_proj",
        down: str = "down_proj",
    ) -> Mlp:
        hidden = self.config.hidden_size
        return Mlp(
            self._linear(prefix, hidden, **{gate: wide, up: wide}),
            self._linear(prefix, wide, **{down: hidden}),
        )

    def _linear(self, prefix: str, inputs: int, **outputs: int) -> Linear:
        checkpoint, quantized = self._checkpoint, self.config.quantization_config
        parts = {f"{prefix}.{name}": rows for name, rows in outputs.items()}
        matrices = [
            checkpoint.matrix(name, rows, inputs, quantized) for name, rows in parts.items()
        ]
        biases = {f"{name}.bias": (rows,) for name, rows in parts.items()}
        has_bias = next(iter(biases)) in checkpoint
        return Linear(Weight.stacked(matrices), checkpoint.weight(biases) if has_bias else None)

    def _norm(self, name: str, size: int) -> Norm:
        return Norm(self._checkpoint.weight({f"{name}.weight": (size,)}), self.config.rms_norm_eps)
