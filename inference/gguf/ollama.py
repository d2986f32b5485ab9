"""Finds a model in the local Ollama's store, which is only ever read."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

from inference.gguf.source import Source
from inference.options import ModelError

_REGISTRY, _NAMESPACE, _TAG = "registry.ollama.ai", "library", "latest"
_NAME = re.compile(r"(?:(?:(\w[\w.:-]*)/)?(\w[\w.-]*)/)?(\w[\w.-]*)(?::(\w[\w.-]*))?")
_DIGEST = re.compile(r"sha256[:-]([0-9a-f]{64})")
_LAYER = "application/vnd.ollama.image."
_SERVICE_STORES = (
    "/usr/share/ollama/.ollama/models",
    "/var/lib/ollama/.ollama/models",
    "/var/lib/ollama/models",
    "/var/lib/ollama",
    "/var/snap/ollama/common/models",
)
_MOST_LISTED = 20


def find_in_ollama(name: str) -> Source:
    """`name` is as `ollama list` shows it: [[HOST/]NAMESPACE/]MODEL[:TAG]."""
    if not (match := _NAME.fullmatch(name)):
        raise ModelError(f"{name!r} is not a model's name in Ollama. `ollama list` shows them.")
    host, namespace, model, tag = match.groups()
    wanted = "/".join((host or _REGISTRY, namespace or _NAMESPACE, model, tag or _TAG)).lower()
    stores, others, hints = _stores(), [], ""
    for store in stores:
        try:
            os.scandir(store / "manifests").close()
        except PermissionError:
            hints += f" This user may not read {store}; members of the group ollama usually may."
            continue
        except OSError:
            continue
        for manifest in sorted((store / "manifests").glob("*/*/*/*")):
            if "/".join(manifest.parts[-4:]).lower() == wanted:
                return _read(store, manifest, name)
            others.append(_short_name(manifest))
    if others:
        hints += f" It has {', '.join(others[:_MOST_LISTED])}."
    raise ModelError(
        f"Ollama has no model {name} in {' or '.join(map(str, stores))}.{hints} "
        f"Run `ollama pull {name}`, or set OLLAMA_MODELS to its store."
    )


def _stores() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return [Path(chosen).expanduser()]
    services = [
        Path(store) for store in _SERVICE_STORES if os.path.lexists(Path(*Path(store).parts[:4]))
    ]
    return [Path.home() / ".ollama" / "models", *services]


def _read(store: Path, manifest: Path, name: str) -> Source:
    blobs = defaultdict[str, list[Path]](list)
    try:
        for layer in json.loads(manifest.read_bytes())["layers"] or ():
            if not (digest := _DIGEST.fullmatch(layer["digest"])):
                raise ValueError("a digest is malformed")
            kind = layer["mediaType"].removeprefix(_LAYER)
            blobs[kind].append(store / "blobs" / f"sha256-{digest[1]}")
        template = "".join(path.read_text("utf-8") for path in blobs["template"])
        parameters = dict(*[json.loads(path.read_bytes()) for path in blobs["params"][:1]])
        for path in blobs["model"]:
            path.stat()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(
            f"Ollama's {name} cannot be read ({error}). Run `ollama pull {name}`."
        ) from error
    if not blobs["model"]:
        raise ModelError(
            f"Ollama's {name} has no GGUF file on this machine: it runs in Ollama's cloud, or is "
            "in another format. Pull another of its tags."
        )
    if blobs["adapter"]:
        raise ModelError(
            f"Ollama's {name} has a LoRA adapter, which Hearth does not read from GGUF. "
            "Merge it into the model with llama-export-lora, and name that file."
        )
    unused = {"system": "a system prompt", "messages": "messages", "projector": "an image encoder"}
    notices = [
        f"Ollama's {name} comes with {what}, which Hearth does not use."
        for kind, what in unused.items()
        if blobs[kind]
    ]
    return Source(tuple(blobs["model"]), template, parameters, tuple(notices))


def _short_name(manifest: Path) -> str:
    *path, tag = manifest.parts[-4:]
    name = "/".join(path).removeprefix(f"{_REGISTRY}/").removeprefix(f"{_NAMESPACE}/")
    return f"{name}:{tag}"
