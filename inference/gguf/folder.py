"""From a GGUF model's name to a folder that the rest of the engine reads like any other.

The folder is derived once, and holds the usual JSON files and links to the weights.
"""

import fcntl
import hashlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from inference.gguf import remote
from inference.gguf.index import Index
from inference.gguf.names import OLLAMA, ON_HUB, link_name, parts_of, without_part
from inference.gguf.ollama import find_in_ollama
from inference.gguf.source import Source
from inference.options import ModelError, default_cache_dir

logger = logging.getLogger(__name__)

_VERSION = 2  # raise it when a folder would come out differently


def local_folder(name: str) -> Path | None:
    """None for a model on the hub that has not been downloaded."""
    if name.startswith(OLLAMA):
        return _derived(name, find_in_ollama(name.removeprefix(OLLAMA)))
    path = Path(name).expanduser()
    if not path.is_file() and (match := ON_HUB.fullmatch(name)):
        files = remote.cached_files(match["repo"], match["quant"])
        return _derived(name, Source(files)) if files else None
    files = tuple(path.absolute().with_name(part) for part in parts_of(path.name))
    if missing := [file for file in files if not file.is_file()]:
        raise ModelError(f"There is no file {missing[0]}.")
    return _derived(os.path.normpath(files[0]), Source(files))


def remote_folder(name: str, repo: str, sizes: Mapping[str, int]) -> Path:
    """A folder without weights, for the model in these files."""
    from inference.gguf.derive import derive
    from inference.gguf.header import Header

    header = Header.joined(name, [remote.fetch_part(repo, *each) for each in sizes.items()])
    with _locked(name) as folder:
        if not (folder / link_name(0)).exists():  # or another engine has fetched it meanwhile
            derive(folder, header, Source(()), stamp="")
    return folder


def _derived(name: str, source: Source) -> Path:
    with _locked(name) as folder:
        template = folder.with_name(f"{folder.name}.jinja")
        inputs = [path.stat() for path in (*source.files, template) if path.exists()]
        stamp = _digest(
            f"{_VERSION}{source}{[(each.st_size, each.st_mtime_ns) for each in inputs]}"
        )
        if not _is_current(folder, stamp, len(source.files)):
            from inference.gguf.derive import derive  # only a first start needs the library
            from inference.gguf.header import Header, read_part

            parts = [read_part(path, str(path)) for path in source.files]
            derive(folder, Header.joined(name, parts), source, stamp)
        for notice in Index.read(folder).notices:
            logger.warning("%s", notice)
    return folder


def _is_current(folder: Path, stamp: str, parts: int) -> bool:
    needed = ("config.json", "tokenizer.json", *map(link_name, range(parts)))
    with suppress(OSError, ValueError):
        return Index.read(folder).stamp == stamp and all((folder / n).exists() for n in needed)
    return False


@contextmanager
def _locked(name: str) -> Iterator[Path]:
    """Engines that start together derive it once."""
    title = re.sub(r"[^A-Za-z0-9._]+", "-", without_part(name.rpartition("/")[2]))[:60]
    folder = default_cache_dir() / "gguf" / f"{title}-{_digest(name)[:8]}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder
    except OSError as error:
        raise ModelError(
            f"Cannot write {folder}: {error.strerror}. Set HEARTH_CACHE to another folder."
        ) from error


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
