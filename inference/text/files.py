"""The small files in a model's folder."""

import json
import logging
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from inference.options import ModelError
from inference.protocol import SamplingDefaults

logger = logging.getLogger(__name__)


def read_settings(path: Path) -> dict[str, Any]:
    """A JSON object, or an empty one if the model has no such file."""
    if not path.exists():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{path} cannot be read: {error}") from error
    if not isinstance(settings, dict):
        raise ModelError(f"{path} does not hold a JSON object.")
    return settings


def named_tokens(folder: Path) -> dict[str, str]:
    """`bos_token`, `eos_token` and the like, which templates use by name."""
    tokens = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        for key, value in read_settings(folder / name).items():
            text = value.get("content") if isinstance(value, dict) else value
            if key.endswith("_token") and isinstance(text, str):
                tokens[key] = text
    return tokens


def template_source(folder: Path) -> str | None:
    if (path := folder / "chat_template.jinja").exists():
        try:
            return path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} cannot be read: {error}") from error
    settings = read_settings(folder / "chat_template.json")  # where a vision model has it
    source = (settings or read_settings(folder / "tokenizer_config.json")).get("chat_template")
    if isinstance(source, list):
        source = {entry["name"]: entry["template"] for entry in source}.get("default")
    return source if isinstance(source, str) else None


def declared_stop_tokens(folder: Path) -> set[int]:
    tokens: set[int] = set()
    for name in ("config.json", "generation_config.json"):
        declared = read_settings(folder / name).get("eos_token_id")
        if declared is not None:
            tokens.update(declared if isinstance(declared, list) else [declared])
    return tokens


def default_sampling(folder: Path) -> SamplingDefaults:
    """What generation_config.json names. transformers' own fallbacks are not the model's."""
    path = folder / "generation_config.json"
    settings = read_settings(path)
    if settings.get("do_sample") is False:
        settings["temperature"] = 0
    try:
        return SamplingDefaults.model_validate(settings)
    except ValidationError as error:
        faulty = {str(fault["loc"][0]) for fault in error.errors()}
    logger.warning("Ignoring %s in %s: not a valid setting.", ", ".join(sorted(faulty)), path)
    return SamplingDefaults.model_validate({k: settings[k] for k in settings.keys() - faulty})
