"""gpt-oss: attention with sinks, every other layer windowed, and experts stored as MXFP4."""

from hearth_kernels.ops import Activation, Linear
from inference.models.families.llama import pre_norm_layer
from inference.models.parts import Layer, Stack
from inference.models.wiring import LayerWiring, Wiring


def gpt_oss(model: Wiring) -> Stack:
    return model.stack(_layer)


def _layer(at: LayerWiring) -> Layer:
    total, width = at.count("num_local_experts"), at.count("intermediate_size")
    tensors, in_halves = at.model.tensors, [*range(0, 2 * width, 2), *range(1, 2 * width, 2)]

    def expert(index: int) -> tuple[Linear, Linear]:
        """Its gate's and up's rows are stored in turns."""
        both, down = (f"{at.prefix}.mlp.experts.{name}_proj" for name in ("gate_up", "down"))
        matrix = tensors.expert(both, index, (total, 2 * width, at.hidden), transposed=True)
        bias = tensors.expert(f"{both}_bias", index, (total, 2 * width))
        return (
            Linear(matrix.picked("in halves", in_halves), bias.picked("in halves", in_halves)),
            Linear(
                tensors.expert(down, index, (total, at.hidden, width), transposed=True),
                tensors.expert(f"{down}_bias", index, (total, at.hidden)),
            ),
        )

    experts = at.mixture(
        at.linear("mlp.router", total),
        expert,
        at.count("num_experts_per_tok"),
        activation=Activation("clamped", at.positive("swiglu_alpha"), at.positive("swiglu_limit")),
    )
    attention = at.attention(at.window, sinks=at.tensor("self_attn.sinks", at.heads))
    return pre_norm_layer(at, attention, experts)
