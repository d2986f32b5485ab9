"""BERT's layers as PyTorch's own, which run each layer in one call.

transformers makes some thirty calls a layer. Each gives up the GIL, and in a busy web process must
then wait to win it back.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import BertModel
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

_LONGEST_PADDED = 64  # tokens; longer texts gain less from a batch than its padding costs


def fuse(model: nn.Module) -> None:
    """For inference. A model of another kind is left as it is."""
    for bert in [module for module in model.modules() if type(module) is BertModel]:
        config: Any = bert.config
        is_plain = config.hidden_act == "gelu" and not config.is_decoder
        is_fused = isinstance(bert.encoder, _Encoder)
        if is_plain and not is_fused and config._attn_implementation == "sdpa":
            bert.encoder = _Encoder(bert.encoder, config).eval()


class _Encoder(nn.Module):
    def __init__(self, original: Any, config: Any) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_layer(layer, config) for layer in original.layer)

    def forward(self, states: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Any:
        """`attention_mask` is [texts, 1, tokens, tokens], and true where there is a token."""
        padding = None if attention_mask is None else ~attention_mask[:, 0, 0]
        if padding is None or states.shape[1] <= _LONGEST_PADDED:
            states = self._read(states, padding)
        else:
            for text, is_token in zip(states, ~padding, strict=True):
                text[is_token] = self._read(text[None, is_token], None)[0]
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)

    def _read(self, states: Tensor, padding: Tensor | None) -> Tensor:
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding)
        return states


def _layer(original: Any, config: Any) -> nn.TransformerEncoderLayer:
    layer = nn.TransformerEncoderLayer(
        config.hidden_size,
        config.num_attention_heads,
        config.intermediate_size,
        activation="gelu",
        layer_norm_eps=config.layer_norm_eps,
        batch_first=True,
        device="meta",
    )
    heads, after = original.attention.self, original.attention.output
    parts = (heads.query, heads.key, heads.value)
    layer.self_attn.in_proj_weight = nn.Parameter(torch.cat([part.weight for part in parts]))
    layer.self_attn.in_proj_bias = nn.Parameter(torch.cat([part.bias for part in parts]))
    layer.self_attn.out_proj, layer.norm1 = after.dense, after.LayerNorm
    layer.linear1, layer.linear2 = original.intermediate.dense, original.output.dense
    layer.norm2 = original.output.LayerNorm
    return layer
