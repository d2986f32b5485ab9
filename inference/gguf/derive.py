"""Writes the folder that a GGUF model is served from."""

import json
import shutil
from pathlib import Path

import numpy as np

from inference.gguf.chat import chat_template, generation_config
from inference.gguf.config import config_of
from inference.gguf.header import Header
from inference.gguf.index import Index
from inference.gguf.layout import lay_out
from inference.gguf.names import INDEX, link_name
from inference.gguf.source import Source
from inference.gguf.vocabulary import Vocabulary

_ROLES = {"bos_token": "bos", "eos_token": "eos", "pad_token": "padding", "unk_token": "unknown"}


def derive(folder: Path, header: Header, source: Source, stamp: str) -> None:
    """Nothing is written for a model that is refused. A source may have no files yet."""
    config = config_of(header, lambda name: _vector(header, source, name))
    vocabulary = Vocabulary(header, config["vocab_size"])
    own_template = folder.with_name(f"{folder.name}.jinja")
    remedy = f"save the model's chat_template.jinja as {own_template}"
    template, notice = chat_template(header, vocabulary, source, remedy)
    index = Index(
        name=header.title,
        stamp=stamp,
        architecture=header.architecture,
        tiled_heads=bool(header.get("ssm.v_head_reordered", default=True)),
        tensors=header.tensors,
        notices=[*source.notices, *([notice] if notice and not own_template.exists() else [])],
    )
    lay_out(index, config, folder)
    tokenizer = vocabulary.tokenizer()
    named = {name: text for name, role in _ROLES.items() if (text := vocabulary.text(role))}
    settings = {
        "config.json": config,
        "generation_config.json": generation_config(header, vocabulary, source),
        "tokenizer_config.json": {"tokenizer_class": "TokenizersBackend", **named},
    }

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, contents in settings.items():
        (folder / name).write_text(json.dumps(contents, indent=2))
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    if own_template.exists():
        shutil.copy(own_template, folder / "chat_template.jinja")
    elif template:
        (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    for part, path in enumerate(source.files):
        (folder / link_name(part)).symlink_to(path.absolute())
    (folder / INDEX).write_text(index.model_dump_json(), encoding="utf-8")  # last: it says "whole"


def _vector(header: Header, source: Source, name: str) -> list[float]:
    """RoPE's factors. Before the download they are ones, as they do not bear on a model's size."""
    (size,), entry = header.shape(name), header.tensors[name]
    if entry.encoding != "F32":
        raise header.damaged(f"{name} is {entry.encoding}, not F32")
    if not source.files:
        return [1.0] * size
    values = np.fromfile(source.files[entry.part], np.float32, size, offset=entry.offset)
    if not (np.isfinite(values) & (values > 0)).all():
        raise header.damaged(f"{name} holds factors that cannot be right")
    return [float(value) for value in values]
