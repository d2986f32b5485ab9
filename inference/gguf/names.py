"""The ways to name a GGUF model."""

import re
from pathlib import Path

INDEX = "gguf.json"
"""In a derived folder, it lists the files' tensors."""
OLLAMA = "ollama:"
ON_HUB = re.compile(r"(?:hf\.co/)?(?P<repo>\w[\w.-]*/\w[\w.-]*):(?P<quant>\w[\w./-]*)")
_PART = re.compile(r"(?P<stem>.*)-\d{5}-of-(?P<count>\d{5})(?P<suffix>\.gguf)", re.IGNORECASE)


def is_gguf_name(name: str) -> bool:
    path = Path(name).expanduser()
    is_file = path.is_file() or path.suffix.lower() == ".gguf"
    return not path.is_dir() and bool(is_file or name.startswith(OLLAMA) or ON_HUB.fullmatch(name))


def is_gguf_folder(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def link_name(part: int) -> str:
    return f"model-{part + 1:05}.gguf"


def parts_of(file: str) -> list[str]:
    """All the files of a split model, from the name of any."""
    if not (match := _PART.fullmatch(file)) or not (count := int(match["count"])):
        return [file]
    return [f"{match['stem']}-{n + 1:05}-of-{count:05}{match['suffix']}" for n in range(count)]


def without_part(file: str) -> str:
    """With no suffix either."""
    match = _PART.fullmatch(file)
    return match["stem"] if match else re.sub(r"(?i)\.gguf$", "", file)
