"""What a family builds a model with: its tensors by name, cut to one rank's share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hearth_kernels.ops import (
    MAX_HEAD_SIZE,
    Activation,
    Attention,
    Embedding,
    Experts,
    Geometry,
    KvCache,
    Linear,
    Norm,
    Rope,
    StateCache,
)
from hearth_kernels.weights import Weight
from inference.models.checkpoint import Tensors
from inference.models.config import ModelConfig
from inference.models.parts import Layer, Mixture, Mlp, Normed, SelfAttention, Stack
from inference.models.share import Share
from inference.options import ModelError, UnwiredError

_ACTIVATIONS = {"silu": Activation("silu"), "gelu_pytorch_tanh": Activation("gelu")}
_COLUMNS = 128  # a multiple of what the kernels pad to, and of the usual groups of scales
_MOST_EXPERTS = 1024
QKV = (".q_proj", ".k_proj", ".v_proj")


class Scope:
    """The tensors under one prefix."""

    def __init__(self, model: "Wiring", prefix: str, settings: dict[str, Any]) -> None:
        self.model, self.prefix, self.settings = model, prefix, settings
        self.hidden = self.count("hidden_size")

    def __getitem__(self, name: str) -> Any:
        return self.settings[name]

    def count(self, name: str, most: int = 1 << 24) -> int:
        value = self.settings.get(name)
        if not isinstance(value, int) or not 0 < value <= most:
            raise ModelError(f"In config.json, {name} is {value!r}, not from 1 to {most:,}.")
        return value

    def positive(self, name: str) -> float:
        value = self.settings.get(name)
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise ModelError(f"In config.json, {name} is {value!r}, not a positive number.")
        return value

    def tensor(self, name: str, *shape: int) -> Weight:
        return self.model.tensors.weight({f"{self.prefix}.{name}": shape})

    def norm(self, name: str, size: int | None = None) -> Norm:
        weight = self.tensor(f"{name}.weight", size or self.hidden)
        if self.model.norms_add_one:
            weight = weight.mapped("1+", lambda values: values + 1)
        return Norm(weight, self.positive("rms_norm_eps"))

    def normed(self, name: str) -> Normed:
        return Normed(self.norm(name))

    def linear(self, name: str, outputs: int, inputs: int | None = None) -> Linear:
        tensors, name = self.model.tensors, f"{self.prefix}.{name}"
        is_due = name.endswith(self.model.biased) or f"{name}.bias" in tensors
        bias = tensors.weight({f"{name}.bias": (outputs,)}) if is_due else None
        return Linear(tensors.matrix(name, outputs, inputs or self.hidden), bias)


class Wiring(Scope):
    norms_add_one = False  # their weights are stored less one

    def __init__(self, config: ModelConfig, tensors: Tensors, share: Share) -> None:
        super().__init__(self, "model", config.text)
        self.config, self.tensors, self.share = config, tensors, share
        # The linear layers whose bias must be there. Any other's is used if it is.
        self.biased: tuple[str, ...] = QKV if config.text.get("attention_bias") else ()
        self.state: StateCache | None = None
        self.caches: list[KvCache] = []
        self.short_tokens: int | None = None
        self.lenders: dict[str, tuple[int, int, int]] = {}  # the last of each type that keeps KV
        self.first_lender: int | None = None  # no pipeline stage can begin after this layer

    @property
    def geometry(self) -> Geometry:
        return Geometry(tuple(self.caches), self.config.vocab_size, self.state, self.short_tokens)

    @property
    def softcap(self) -> float | None:
        name = "final_logit_softcapping"
        return self.positive(name) if self[name] else None

    def stack(self, layer: Callable[["LayerWiring"], Layer], embedding_factor: float = 1) -> Stack:
        shape = (self.count("vocab_size"), self.hidden)
        if self.config.context_length < 1:
            raise ModelError("In config.json, max_position_embeddings is not positive.")
        layers = [layer(LayerWiring(self, i)) for i in range(self.count("num_hidden_layers"))]
        is_tied = self.config.whole.get("tie_word_embeddings") or self["tie_word_embeddings"]
        # Mistral Small's config leaves the default, which is to tie, and it has a head anyway.
        head = (
            "model.embed_tokens" if is_tied and "lm_head.weight" not in self.tensors else "lm_head"
        )
        return Stack(
            embedding=Embedding(self.tensor("embed_tokens.weight", *shape), embedding_factor),
            layers=tuple(each for i, each in enumerate(layers) if self.share.holds(i)),
            final_norm=self.norm("norm"),
            head=Linear(self.tensors.matrix(head, *shape), sensitive=True),
        )


class LayerWiring(Scope):
    def __init__(self, model: Wiring, index: int) -> None:
        super().__init__(model, f"model.layers.{index}", model.config.of_layer(index))
        self.index, self.share = index, model.share
        types = self.settings.get("layer_types")
        self.type: str = types[index] if types else "full_attention"
        self.heads, self.kv_heads = map(self.count, ("num_attention_heads", "num_key_value_heads"))
        self.head_size: int = self.settings.get("head_dim") or self.hidden // self.heads

    @property
    def window(self) -> int | None:
        """For a family whose config lists each layer's type."""
        return self["sliding_window"] if self.type == "sliding_attention" else None

    @property
    def rope(self) -> Rope:
        if not (rope := self.model.config.rope(self.type)):
            raise UnwiredError("The native kernels lack this model's kind of RoPE.")
        are_numbers = all(
            map(math.isfinite, (*rope.frequencies, *rope.long_frequencies, rope.factor))
        )
        if not are_numbers or 2 * len(rope.frequencies) > self.head_size:
            raise ModelError(
                "In config.json, RoPE's settings give frequencies that are not usable."
            )
        if rope.long_frequencies:
            short = self.rope_settings.count("original_max_position_embeddings")
            if self.model.short_tokens not in (None, short):
                raise UnwiredError("The native kernels lack LongRoPE that differs between layers.")
            self.model.short_tokens = short
        return rope

    @property
    def rope_settings(self) -> Scope:
        parameters = self.model.config.rope_parameters
        return Scope(self.model, self.prefix, self.settings | parameters.get(self.type, parameters))

    @property
    def activation(self) -> Activation:
        name = self.settings.get("hidden_activation") or self["hidden_act"]
        if name not in _ACTIVATIONS:
            raise UnwiredError(f"The native kernels lack this model's activation, {name}.")
        return _ACTIVATIONS[name]

    def projection(self, name: str, heads: int) -> Linear:
        return self.linear(f"self_attn.{name}", heads * self.head_size)

    def head_norms(self) -> dict[str, Any]:
        names = {"query_norm": "self_attn.q_norm", "key_norm": "self_attn.k_norm"}
        return {field: self.norm(name, self.head_size) for field, name in names.items()}

    def attention(
        self,
        window: int | None = None,
        *,
        projections: Sequence[Linear] = (),
        gate: Linear | None = None,
        **fields: Any,
    ) -> SelfAttention:
        """`projections` are the queries', keys' and values', or else only the queries'.

        `fields` are those of `Attention`, where they are not the usual.
        """
        if self.heads % self.kv_heads:
            raise ModelError("num_key_value_heads does not divide num_attention_heads.")
        if self.head_size % 2 or not 0 < self.head_size <= MAX_HEAD_SIZE:
            raise UnwiredError(f"The native kernels lack heads of size {self.head_size}.")
        queries, *others = projections or (
            self.projection("q_proj", self.heads),
            self.projection("k_proj", self.kv_heads),
            self.projection("v_proj", self.kv_heads),
        )
        heads = self.share.even(self.heads, "attention heads")
        kv_heads = self.share.even_or_copied(self.kv_heads, "KV heads")
        ours, our_kv = times(heads, self.head_size), times(kv_heads, self.head_size)
        cache, layer = self._keep_kv(len(kv_heads), window) if others else self._borrow_kv()
        if "rope" not in fields:
            fields["rope"] = self.rope
        if sinks := fields.get("sinks"):
            fields["sinks"] = rows(sinks, heads)
        fields = {"scale": self.head_size**-0.5, "borrows_kv": not others} | fields
        out = self.linear("self_attn.o_proj", self.hidden, self.heads * self.head_size)
        return SelfAttention(
            qkv=stacked(outputs(queries, ours), *(outputs(each, our_kv) for each in others)),
            attention=Attention(cache, layer, len(heads), **fields),
            out=self.inputs(out, ours),
            gate=outputs(gate, ours) if gate else None,
        )

    def mlp(self, name: str = "mlp", width: int | None = None) -> Mlp:
        return self._mlp(*self.mlp_matrices(name, width or self.count("intermediate_size")))

    def fused_mlp(self, gate_and_up: str, down: str, width: int) -> Mlp:
        both = self.linear(gate_and_up, 2 * width)
        gate, up = (outputs(both, range(start, start + width)) for start in (0, width))
        return self._mlp(gate, up, self.linear(down, self.hidden, width))

    def mlp_matrices(
        self, name: str, width: int, parts: Sequence[str] = ("gate_proj", "up_proj", "down_proj")
    ) -> tuple[Linear, Linear, Linear]:
        gate, up, down = (f"{name}.{part}" for part in parts)
        return (
            self.linear(gate, width),
            self.linear(up, width),
            self.linear(down, self.hidden, width),
        )

    def expert_matrices(
        self,
        name: str,
        total: int,
        width: int,
        parts: Sequence[str] = ("gate_up_proj", "down_proj"),
    ) -> Callable[[int], tuple[Linear, Linear]]:
        """Each expert has tensors of its own, or else a slice of two that all share."""
        tensors, (both, down) = self.model.tensors, (f"{self.prefix}.{name}.{p}" for p in parts)

        def matrices(expert: int) -> tuple[Linear, Linear]:
            if both in tensors:
                return (
                    Linear(tensors.expert(both, expert, (total, 2 * width, self.hidden))),
                    Linear(tensors.expert(down, expert, (total, self.hidden, width))),
                )
            gate, up, own_down = self.mlp_matrices(f"{name}.{expert}", width)
            return stacked(gate, up), own_down

        return matrices

    def mixture(
        self,
        router: Linear,
        matrices: Callable[[int], tuple[Linear, Linear]],
        active: int,
        **fields: Any,
    ) -> Mixture:
        """`fields` are those of `Experts`, where they are not the usual."""
        total = router.weight.shape[0]
        if not active <= total <= _MOST_EXPERTS:
            raise ModelError(f"config.json has each token choose {active} of {total} experts.")
        ours = self.share.some(total, "experts")
        gate_and_up, down = zip(*map(matrices, ours), strict=True)
        fields = {"normalize": True, "activation": self.activation, **fields}
        experts = Experts(gate_and_up, down, active, first=ours.start, **fields)
        return Mixture(replace(router, exact=True), experts)

    def inputs(self, linear: Linear, part: range) -> Linear:
        """The ranks add up their products, so only the first adds the bias."""
        if len(part) == linear.weight.shape[1]:
            return linear
        bias = None if self.share.index else linear.bias
        return Linear(linear.weight.columns(part.start, part.stop), bias)

    def keep_state(self, shape: StateCache) -> int:
        """Returns this layer's place in the state."""
        place = self.model.state.layers if self.model.state else 0
        self.model.state = replace(shape, layers=place + self.share.holds(self.index))
        return place

    def _keep_kv(self, kv_heads: int, window: int | None) -> tuple[int, int]:
        if window is not None and window < 0:
            raise ModelError(f"In config.json, sliding_window is {window}.")
        if not window or window >= self.model.config.context_length:
            window = None
        caches, shape = self.model.caches, KvCache(0, kv_heads, self.head_size, window)
        shapes = [replace(each, layers=0) for each in caches]
        if shape not in shapes:
            caches.append(shape)
        cache = [*shapes, shape].index(shape)
        place = caches[cache].layers
        caches[cache] = replace(shape, layers=place + self.share.holds(self.index))
        self.model.lenders[self.type] = (self.index, cache, place)
        return cache, place

    def _borrow_kv(self) -> tuple[int, int]:
        if self.type not in self.model.lenders:
            raise ModelError(f"In config.json, no layer before {self.index} has its KV.")
        lender, cache, place = self.model.lenders[self.type]
        earlier = self.model.first_lender
        self.model.first_lender = lender if earlier is None else min(earlier, lender)
        return cache, place

    def _mlp(self, gate: Linear, up: Linear, down: Linear) -> Mlp:
        quantized = self.model.config.quantization_config
        unit = quantized.group_size if quantized and quantized.group_size > 0 else _COLUMNS
        ours = self.share.some(gate.weight.shape[0], "columns in an MLP", unit)
        both = stacked(outputs(gate, ours), outputs(up, ours))
        return Mlp(both, self.inputs(down, ours), self.activation)


def times(part: range, size: int, after: int = 0) -> range:
    return range(after + part.start * size, after + part.stop * size)


def rows(weight: Weight, *parts: range) -> Weight:
    if sum(map(len, parts)) == weight.shape[0]:
        return weight
    return Weight.stacked([weight.rows(part.start, part.stop) for part in parts])


def outputs(linear: Linear, *parts: range) -> Linear:
    """`parts` are in order, and do not overlap."""
    return Linear(rows(linear.weight, *parts), rows(linear.bias, *parts) if linear.bias else None)


def stacked(*linears: Linear) -> Linear:
    biases = [each.bias or Weight.constant(0, each.weight.shape[0]) for each in linears]
    bias = Weight.stacked(biases) if any(each.bias for each in linears) else None
    return Linear(Weight.stacked([each.weight for each in linears]), bias)
