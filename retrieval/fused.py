"""BERT's layers on our own kernels: in integers, and a whole text in one call.

transformers makes some thirty calls a layer. Each gives up the GIL, and in a busy web process must
then wait to win it back.
"""

from typing import Any

from torch import Tensor, nn
from transformers import BertModel, XLMRobertaModel
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

try:
    from hearth_kernels import _native
    from hearth_kernels.cpu import encoder
except ImportError:
    _HAS_FAST_KERNELS = False
else:
    _HAS_FAST_KERNELS = _native.supported_kernels()[0].name != "portable"


def fuse(model: nn.Module) -> None:
    """For inference on a CPU. A model of another kind is left as it is."""
    # XLM-RoBERTa has BERT's layers. It differs in its positions, which are added before them.
    berts = [module for module in model.modules() if type(module) in (BertModel, XLMRobertaModel)]
    for bert in berts:
        _widen(bert)
    if not _HAS_FAST_KERNELS:
        return
    for bert in [bert for bert in berts if not isinstance(bert.encoder, _Encoder)]:
        config: Any = bert.config
        is_plain = config.hidden_act == "gelu" and not config.is_decoder
        shape = config.hidden_size, config.num_attention_heads, config.intermediate_size
        if is_plain and encoder.fits(*shape) and config._attn_implementation == "sdpa":
            bert.encoder = _Encoder(bert)
    _native.release_free_memory()  # that of the float32 layers


def _widen(bert: Any) -> None:
    """To float32, but for the table of tokens.

    That stays mapped from its file, so only the rows in use take memory, which processes share.
    """
    table = bert.get_input_embeddings().weight
    for parameter in bert.parameters():
        if parameter is not table:
            parameter.data = parameter.data.float()


class _Encoder(nn.Module):
    def __init__(self, bert: Any) -> None:
        super().__init__()
        layers = [_layer(layer) for layer in bert.encoder.layer]
        self._native = encoder.pack(layers, bert.config.num_attention_heads)

    def forward(self, states: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Any:
        """`attention_mask` is [texts, 1, tokens, tokens], and true where there is a token."""
        read = states.float().contiguous()
        for number, text in enumerate(read.numpy()):
            places = slice(None) if attention_mask is None else attention_mask[number, 0, 0].numpy()
            tokens = text[places]
            self._native.run(tokens)
            text[places] = tokens
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=read.to(states.dtype))


def _layer(original: Any) -> "encoder.BertLayer":
    heads, after = original.attention.self, original.attention.output
    return encoder.BertLayer(
        qkv=(heads.query, heads.key, heads.value),
        attended=after.dense,
        after_attention=after.LayerNorm,
        up=original.intermediate.dense,
        down=original.output.dense,
        after_down=original.output.LayerNorm,
    )
