"""Reads a checkpoint in the hub's layout into openai-whisper, whose names for things differ."""

import json
import re
from pathlib import Path

import torch
import whisper
from safetensors.torch import load_file

_RENAMED = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"\.self_attn_layer_norm\.": ".attn_ln.",
    r"\.encoder_attn_layer_norm\.": ".cross_attn_ln.",
    r"\.final_layer_norm\.": ".mlp_ln.",
    r"\.self_attn\.": ".attn.",
    r"\.encoder_attn\.": ".cross_attn.",
    r"\.q_proj\.": ".query.",
    r"\.k_proj\.": ".key.",
    r"\.v_proj\.": ".value.",
    r"\.out_proj\.": ".out.",
    r"\.fc1\.": ".mlp.0.",
    r"\.fc2\.": ".mlp.2.",
    r"\.embed_positions\.weight": ".positional_embedding",
    r"\.embed_tokens\.": ".token_embedding.",
    r"^encoder\.layer_norm\.": "encoder.ln_post.",
    r"^decoder\.layer_norm\.": "decoder.ln.",
}


def load(path: Path) -> whisper.Whisper:
    model = whisper.load_model(str(path), "cpu") if path.is_file() else _from_folder(path)
    if torch.cuda.is_available():
        try:
            return model.cuda()
        except RuntimeError:  # The card is too full for the model, or even for a context.
            model.cpu()
            torch.cuda.empty_cache()
    return model


def _from_folder(folder: Path) -> whisper.Whisper:
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") != "whisper":
        raise ValueError("it is not a Whisper model")
    model = whisper.Whisper(
        whisper.ModelDimensions(
            n_mels=config["num_mel_bins"],
            n_audio_ctx=config["max_source_positions"],
            n_audio_state=config["d_model"],
            n_audio_head=config["encoder_attention_heads"],
            n_audio_layer=config["encoder_layers"],
            n_vocab=config["vocab_size"],
            n_text_ctx=config["max_target_positions"],
            n_text_state=config["d_model"],
            n_text_head=config["decoder_attention_heads"],
            n_text_layer=config["decoder_layers"],
        )
    )
    weights = load_file(folder / "model.safetensors")
    weights.pop("proj_out.weight", None)  # the token embedding again
    model.load_state_dict({_renamed(name): tensor for name, tensor in weights.items()})
    return model.eval()


def _renamed(name: str) -> str:
    for theirs, ours in _RENAMED.items():
        name = re.sub(theirs, ours, name)
    return name
