"""GGUF files in a repository on the hub: which are meant, and their headers, without the rest."""

import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from inference.gguf.names import parts_of, without_part
from inference.options import ModelError

if TYPE_CHECKING:
    from inference.gguf.header import Part

_FIRST_READ = 1 << 16
_QUANT = re.compile(r"(?i)(?:UD-)?(?:[IT]?Q\d\w*|B?F(?:16|32)|[A-Z]{2}FP4\w*)$")
_ADDITION = re.compile(r"(?i)mmproj|imatrix|(^|/)mtp[-/]")


def chosen_files(repo: str, quant: str, sizes: Mapping[str, int]) -> dict[str, int]:
    """Of all the repository's files, the model's, in order."""
    if not (files := _choose(sizes, quant)):
        raise ModelError(f"{repo} has no GGUF file for {quant}. {advice(repo, sizes)}".strip())
    if missing := [file for file in files if file not in sizes]:
        raise ModelError(f"{repo} lacks {missing[0]}, a part of {quant}. Choose another type.")
    return {file: sizes[file] for file in files}


def advice(repo: str, files: Collection[str]) -> str:
    """How to name one of a repository's GGUF files, if it has any."""
    stems = {without_part(file) for file in _models(files)}
    quants = sorted({match[0] if (match := _QUANT.search(stem)) else stem for stem in stems})
    if not quants:
        return ""
    usual = next((quant for quant in quants if quant.upper() == "Q4_K_M"), quants[0])
    return f"It has {', '.join(quants)}: name one as in {repo}:{usual}."


def cached_files(repo: str, quant: str) -> tuple[Path, ...]:
    """Those of the newest revision that has them all, or none."""
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")
    for folder in sorted(snapshots.glob("*"), key=lambda path: -path.stat().st_mtime):
        names = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
        files = tuple(folder / name for name in _choose(names, quant))
        if files and all(path.is_file() for path in files):
            return files
    return ()


def fetch_part(repo: str, file: str, size: int) -> "Part":
    """A header does not say how long it is, so ever more is fetched until it is whole."""
    from inference.gguf.header import NeedsMoreError, read_part

    with tempfile.TemporaryDirectory() as folder:
        start, wanted = Path(folder, "start"), _FIRST_READ
        while True:
            start.write_bytes(_first_bytes(repo, file, min(wanted, size)))
            try:
                return read_part(start, f"{repo}'s {file}", size)
            except NeedsMoreError:
                wanted *= 4


def _first_bytes(repo: str, file: str, count: int) -> bytes:
    headers = build_hf_headers() | {"Range": f"bytes=0-{count - 1}"}
    url, data = hub.hf_hub_url(repo, file), bytearray()
    if count == 0:
        return b""
    with hub.get_session().stream(
        "GET",
        url,
        headers=headers,
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as response:
        hf_raise_for_status(response)
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) >= count:  # a mirror may ignore the range
                return bytes(data[:count])
    raise ConnectionError(f"{file} ended after {len(data):,} bytes")


def _choose(files: Collection[str], quant: str) -> list[str]:
    """Of files whose names end with it, the plainest. A file's own name will do as well."""
    ending = re.compile(rf"(?i)(^|[-._/]){re.escape(without_part(quant))}$")
    fitting = [file for file in _models(files) if ending.search(without_part(file))]
    return (
        parts_of(min(fitting, key=lambda file: (len(without_part(file)), file))) if fitting else []
    )


def _models(files: Collection[str]) -> list[str]:
    return [file for file in files if file.lower().endswith(".gguf") and not _ADDITION.search(file)]
