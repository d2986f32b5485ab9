"""Small random vision-language checkpoints, and transformers' own processor for each."""

import ast
import copy
import importlib
import importlib.util
import json
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import safetensors.torch
import tokenizers
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, PreTrainedTokenizerFast

from tests.support import llama_cpp
from tests.support.models import AWKWARD, FAMILIES, perturb

_TOWER = {"hidden_size": 32, "intermediate_size": 40, "initializer_range": 0.15}
_LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 2}
_HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


def _member(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"transformers.models.{module}"), name)


def _for_images_only(path):
    """Its parts for video need torchvision."""

    class Processor(_member(path)):
        def check_argument_for_proper_class(self, name, argument):
            pass

    return Processor


class Qwen:
    specials = ("<|im_end|>", "<|im_start|>", "<|vision_start|>", "<|vision_end|>")
    image_tokens = {"image_token": "<|image_pad|>", "video_token": "<|video_pad|>"}
    preprocessing = _HALVES | {
        "size": {"shortest_edge": 32 * 32, "longest_edge": 64 * 64},
        "patch_size": 4,
        "merge_size": 2,
        "temporal_patch_size": 2,
    }

    def __init__(self, model_type, text):
        self.model_type, self.text = model_type, text

    def template(self):
        return llama_cpp.template("Qwen3.5-4B")

    def config(self, ids):
        tower = {"depth": 2, "num_heads": 2, "patch_size": 4, "num_position_embeddings": 36}
        return {
            "vision_config": _TOWER | tower | {"out_hidden_size": AWKWARD["hidden_size"]},
            "image_token_id": ids("<|image_pad|>"),
            "video_token_id": ids("<|video_pad|>"),
        }

    def processor(self, tokenizer, **settings):
        images = _member("qwen2_vl.image_processing_pil_qwen2_vl.Qwen2VLImageProcessorPil")
        whole = _for_images_only("qwen3_vl.processing_qwen3_vl.Qwen3VLProcessor")
        return whole(images(**copy.deepcopy(self.preprocessing) | settings), tokenizer, None)


class Gemma3:
    model_type, text = "gemma3", FAMILIES["gemma 3"]
    specials = ("<end_of_turn>", "<start_of_turn>")
    image_tokens = {
        "image_token": "<image_soft_token>",
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
    }
    preprocessing = _HALVES | {"size": {"height": 48, "width": 48}, "do_pan_and_scan": None}

    def template(self):
        return (
            "{% for m in messages %}<start_of_turn>{{ m.role + '\n' }}"
            "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
            "{{ p.text or '<start_of_image>' }}{% endfor %}{% endif %}<end_of_turn>{% endfor %}"
            "{% if add_generation_prompt %}<start_of_turn>{{ 'assistant\n' }}{% endif %}"
        )

    def config(self, ids):
        tower = {"image_size": 48, "patch_size": 4, "vision_use_head": False}
        return {
            "vision_config": _TOWER | _LAYERS | tower,
            "mm_tokens_per_image": 36,
            "image_token_index": ids("<image_soft_token>"),
        }

    def processor(self, tokenizer):
        images = _member("gemma3.image_processing_pil_gemma3.Gemma3ImageProcessorPil")
        whole = _member("gemma3.processing_gemma3.Gemma3Processor")
        return whole(images(**self.preprocessing), tokenizer, image_seq_length=36)


class Gemma4:
    model_type = "gemma4"
    specials = ("<turn|>", "<|turn>", "<|channel>", "<channel|>", "<|think|>", "<|video|>")
    image_tokens = {
        "image_token": "<|image|>",
        "boi_token": "<|image>",
        "eoi_token": "<image|>",
        "boa_token": "<|audio>",
        "eoa_token": "<audio|>",
    }
    preprocessing = {"patch_size": 4, "pooling_kernel_size": 2, "max_soft_tokens": 70}

    def __init__(self, text, **tower):
        self.text, self._tower = text | {"pad_token_id": 7}, tower

    def template(self):
        return llama_cpp.template("google-gemma-4-31B-it")

    def config(self, ids):
        tower = {"patch_size": 4, "pooling_kernel_size": 2} | self._sizes() | self._tower
        return {"vision_config": tower, "image_token_id": ids("<|image|>")}

    def _sizes(self):
        heads = {"num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 200}
        return _TOWER | _LAYERS | heads

    def processor(self, tokenizer, **settings):
        images = _member("gemma4.image_processing_pil_gemma4.Gemma4ImageProcessorPil")
        whole = _for_images_only("gemma4.processing_gemma4.Gemma4Processor")
        return whole(None, images(**self.preprocessing | settings), tokenizer, None)


class Gemma4Unified(Gemma4):
    model_type = "gemma4_unified"

    def _sizes(self):
        return {"mm_embed_dim": 40, "output_proj_dims": 40, "mm_posemb_size": 70}

    def processor(self, tokenizer, **settings):
        """Its own imports torchvision. It is Gemma 4's, followed by a merge of the patches."""
        name = "transformers.models.gemma4_unified.image_processing_gemma4_unified"
        source = ast.parse(Path(importlib.util.find_spec(name).origin).read_text())
        source.body = [each for each in source.body if getattr(each, "name", "") == "patches_merge"]
        exec(compile(source, name, "exec"), scope := {"math": math, "torch": torch})
        unmerged = super().processor(tokenizer, **settings)

        def process(**arguments):
            inputs = unmerged(**arguments)
            merged = torch.zeros(len(inputs["pixel_values"]), 70, 3 * 8 * 8)
            places = torch.full((len(merged), 70, 2), -1)
            for index, own in enumerate(inputs["image_position_ids"]):
                count = int((own[:, 0] >= 0).sum()) // 4
                patches = inputs["pixel_values"][index, : 4 * count]
                merged[index, :count], places[index, :count] = scope["patches_merge"](
                    patches, own[: 4 * count], count
                )
            return {**inputs, "pixel_values": merged, "image_position_ids": places}

        return process


class Pixtral:
    model_type, text = "mistral3", FAMILIES["ministral 3"]
    specials = ("</s>", "[INST]", "[/INST]", "[IMG]", "[IMG_BREAK]", "[IMG_END]")
    image_tokens = {}
    preprocessing = {"size": {"longest_edge": 72}, "patch_size": 4}

    def template(self):
        return llama_cpp.template("mistralai-Ministral-3-14B-Reasoning-2512")

    def config(self, ids):
        tower = {"model_type": "pixtral", "patch_size": 4, "image_size": 72, "head_dim": 16}
        return {"vision_config": _TOWER | _LAYERS | tower, "image_token_index": ids("[IMG]")}

    def processor(self, tokenizer, **settings):
        images = _member("pixtral.image_processing_pil_pixtral.PixtralImageProcessorPil")
        # It imports one function from the twin of that module, which needs torchvision.
        sys.modules[twin := images.__module__.replace("_pil", "")] = sys.modules[images.__module__]
        try:
            whole = _member("pixtral.processing_pixtral.PixtralProcessor")
        finally:
            del sys.modules[twin]
        return whole(images(**self.preprocessing | settings), tokenizer, 4, spatial_merge_size=2)


_SEES_AHEAD = {"use_bidirectional_attention": "vision"}
_UNIFIED = {"model_type": "gemma4_unified_text"}
VISION_FAMILIES = {
    "qwen3.5": Qwen("qwen3_5", FAMILIES["qwen3.5"]),
    "qwen3.5 moe": Qwen("qwen3_5_moe", FAMILIES["qwen3.5 moe"]),
    "gemma 3": Gemma3(),
    "gemma 4 e": Gemma4(FAMILIES["gemma 4 e"], use_clipped_linears=True),
    "gemma 4": Gemma4(FAMILIES["gemma 4"] | _SEES_AHEAD, standardize=True),
    "gemma 4 moe": Gemma4(FAMILIES["gemma 4 moe"] | _SEES_AHEAD, standardize=True),
    "gemma 4 unified": Gemma4Unified(FAMILIES["gemma 4"] | _SEES_AHEAD | _UNIFIED),
    "mistral 3": Pixtral(),
}


def retensor(folder, change):
    tensors = change(safetensors.torch.load_file(folder / "model.safetensors"))
    safetensors.torch.save_file(tensors, folder / "rewritten")
    (folder / "rewritten").replace(folder / "model.safetensors")


def random_vision_model(folder, family):
    """Saved in 16 bits, as models are published. The model that is returned has the same values."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE({letter: index for index, letter in enumerate(alphabet)}, [])
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens([*family.specials, *family.image_tokens.values(), "<pad>", "<s>"])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token=family.specials[0],
        pad_token="<pad>",
        extra_special_tokens=family.image_tokens,
        chat_template=family.template(),
    )
    tokenizer.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(family.preprocessing))

    torch.manual_seed(0)
    settings = family.config(backend.token_to_id) | {"text_config": AWKWARD | family.text}
    config = AutoConfig.for_model(
        family.model_type, initializer_range=0.15, **copy.deepcopy(settings)
    )
    model = AutoModelForImageTextToText.from_config(config, experts_implementation="eager")
    perturb(model.eval().requires_grad_(False))
    for name, tensor in model.state_dict().items():
        if name.endswith(("output_min", "output_max")):  # those of the inputs stay infinite
            tensor.fill_(math.copysign(1, tensor))
        elif any(part in name for part in ("pos_emb", "position_emb", "projection_weight", "_ln")):
            tensor.add_(0.2 * torch.randn_like(tensor))
        tensor.copy_(tensor.bfloat16())
    copy.deepcopy(model).bfloat16().save_pretrained(folder)
    if family.model_type == "gemma3":  # which was published before SigLIP lost this prefix
        tower = "vision_tower."
        retensor(
            folder,
            lambda old: {name.replace(tower, f"{tower}vision_model."): old[name] for name in old},
        )
    return SimpleNamespace(folder=folder, model=model, family=family, their_tokenizer=tokenizer)
