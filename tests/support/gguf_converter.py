"""A program: llama.cpp's own converter, on each model in a folder, with a vocabulary of bytes.

It runs apart because the converter needs its own copy of the `gguf` package.
"""

import sys
from pathlib import Path

source, models = map(Path, sys.argv[1:])
sys.path[:0] = [str(source / "gguf-py"), str(source)]

import gguf  # noqa: E402
from conversion import ModelBase, ModelType, get_model_architecture, get_model_class  # noqa: E402
from tokenizers.pre_tokenizers import ByteLevel  # noqa: E402


def convert(folder, path, **options):
    settings = ModelBase.load_hparams(folder, is_mistral_format=False)
    kind = get_model_class(get_model_architecture(settings, ModelType.TEXT))
    kind.no_mtp = True
    model = kind(folder, gguf.LlamaFileType.ALL_F32, path, eager=True, **options)
    model = getattr(model, "impl", model)

    def set_vocab():
        model.gguf_writer.add_tokenizer_model("gpt2")
        model.gguf_writer.add_tokenizer_pre("gpt-2")
        model.gguf_writer.add_token_list(sorted(ByteLevel.alphabet()))

    model.set_vocab = set_vocab
    model.write()


for folder in sorted(path for path in models.iterdir() if path.is_dir()):
    fused = {"fuse_qkv": True, "fuse_gate_up_exps": True} if "fused" in folder.name else {}
    convert(folder, folder.with_name(f"{folder.name}.gguf"), **fused)
