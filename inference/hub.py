"""From a model's name to a folder that holds it."""

import json
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from tqdm import tqdm

from inference import hardware
from inference.gguf import remote
from inference.gguf.folder import local_folder, remote_folder
from inference.gguf.names import ON_HUB, is_gguf_folder, is_gguf_name
from inference.options import ModelError

logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_INDEX = "model.safetensors.index.json"
_WEIGHTS = "model.safetensors"
_TOKENIZERS = ("tokenizer.json", "tokenizer.model", "vocab.json")  # any one will do
_WITH_OTHER_TOKENIZERS = ("added_tokens.json", "merges.txt")
_OPTIONAL = (
    "chat_template.jinja",
    "chat_template.json",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)


class HubUnreachableError(ModelError):
    """No other model could be downloaded either."""


@dataclass(frozen=True)
class Download:
    """One that is about to begin."""

    name: str
    folder: Path  # which has config.json
    weights: dict[str, int]  # the files, with their sizes
    text_files: Collection[str] = ()  # the tokenizer, the template and their settings

    @property
    def bytes_left(self) -> int:
        return sum(size for file, size in self.weights.items() if not (self.folder / file).exists())

    def fetch_text_files(self) -> None:
        for file in self.text_files:
            hub.hf_hub_download(self.name, file, tqdm_class=_reporting_to(lambda _: None))

    def first_bytes(self, file: str, count: int) -> bytes | None:
        """None if the hub does not give them. A mirror that ignores the range is hung up on."""
        headers = build_hf_headers() | {"Range": f"bytes=0-{count - 1}"}
        url, data = hub.hf_hub_url(self.name, file), bytearray()
        timeout = hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
        try:
            with hub.get_session().stream("GET", url, headers=headers, timeout=timeout) as answer:
                answer.raise_for_status()
                for piece in answer.iter_bytes():
                    data += piece
                    if len(data) >= count:
                        return bytes(data[:count])
        except Exception as error:  # noqa: BLE001 (the download will meet it too, and explain it)
            logger.info("%s cannot be checked ahead of its download: %s", file, _first_line(error))
        return None


def model_folder(
    name: str,
    on_progress: Callable[[float], None] = lambda _: None,
    vet: Callable[[Path], object] = lambda _: None,
    vet_download: Callable[[Download], object] = lambda _: None,
) -> Path:
    """The folder itself, or a hub model's folder in the cache, downloaded if it is not all there.

    A cached model is used without a word to the network. `on_progress` gets the share downloaded.
    `vet` gets the folder before any weights are downloaded into it, and `vet_download` then gets
    their list. Either may raise ModelError.
    """
    if is_gguf_name(name):
        return local_folder(name) or _download_gguf(name, on_progress, vet, vet_download)
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not is_gguf_folder(folder) and (missing := _missing_file(folder)):
            if ggufs := sorted(folder.glob("*.gguf")):
                raise ModelError(f"{folder} holds GGUF files. Name one, such as {ggufs[0]}.")
            raise ModelError(f"{folder} is not a model's folder: it has no {missing}.")
        return folder
    with _asking_hub(name):
        return _cached_folder(name) or _download(name, on_progress, vet, vet_download)


def is_cached(name: str) -> bool:
    """Whether all of a hub model is here."""
    if match := ON_HUB.fullmatch(name):
        return bool(remote.cached_files(match["repo"], match["quant"]))
    with suppress(ModelError), _asking_hub(name):
        return _cached_folder(name) is not None
    return False


def config_folder(name: str) -> Path:
    """Likewise, but only config.json is downloaded, and only that need be there."""
    if is_gguf_name(name):
        return local_folder(name) or _plan_gguf(name).folder
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    with _asking_hub(name):
        config = hub.try_to_load_from_cache(name, "config.json")
        found = config if isinstance(config, str) else hub.hf_hub_download(name, "config.json")
        return Path(found).parent


@contextmanager
def _asking_hub(name: str) -> Iterator[None]:
    """Whatever goes wrong becomes a ModelError that says what to do."""
    if not _HUB_NAME.fullmatch(name):
        raise ModelError(f"There is no folder {name}, and that is not a name on the hub either.")
    try:
        yield
    except ModelError:
        raise
    except errors.GatedRepoError as error:
        raise ModelError(
            f"{name} is gated. Accept its terms on the hub, and set HF_TOKEN to your token."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelError(
            f"There is no folder {name} and no model of that name on the hub. "
            "If it is private, set HF_TOKEN."
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        raise ModelError(
            f"{name} is not in the cache and cannot be downloaded: "
            f"the hub answers with status {status}."
        ) from error
    except Exception as error:  # the hub, its HTTP client and its downloader each have their own
        cause = _first_line(error)
        raise ModelError(
            f"{name} is not in the cache and cannot be downloaded: {cause}."
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _cached_folder(name: str) -> Path | None:
    config = hub.try_to_load_from_cache(name, "config.json")
    if isinstance(config, str) and not _missing_file(Path(config).parent):
        return Path(config).parent
    return None


def _missing_file(folder: Path) -> str | None:
    weights = _shards(folder / _INDEX) if (folder / _INDEX).exists() else [_WEIGHTS]
    tokenizer = next((file for file in _TOKENIZERS if (folder / file).exists()), _TOKENIZERS[0])
    needed = ("config.json", tokenizer, *weights)
    return next((file for file in needed if not (folder / file).exists()), None)


def _shards(index: Path) -> list[str]:
    try:
        shards = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{index} is damaged.") from error
    if not shards or not all(isinstance(shard, str) for shard in shards):
        raise ModelError(f"{index} is damaged: it names no files.")
    return shards


def _list_files(name: str, *, recursive: bool = False) -> dict[str, int]:
    """Usually only the top level: its folders hold other copies of the weights."""
    try:  # the listing has no timeout, and a download would try again for half a minute
        url = hub.hf_hub_url(name, "config.json")
        hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    except errors.RemoteEntryNotFoundError:
        pass  # the listing shows what it has instead
    except (errors.HfHubHTTPError, errors.HFValidationError):
        raise
    except Exception as error:
        raise HubUnreachableError(
            f"{name} is not in the cache and cannot be downloaded, as the hub cannot be reached: "
            f"{_first_line(error)}."
        ) from error
    listing = hub.HfApi().list_repo_tree(name, recursive=recursive)
    return {entry.path: entry.size for entry in listing if isinstance(entry, hub.RepoFile)}


def _check_listing(name: str, files: Collection[str]) -> None:
    if _WEIGHTS not in files and _INDEX not in files:
        advice = "Look for a copy of it in that format, or in GGUF."
        if types := remote.advice(name, files):
            advice = f"Its GGUF files would work. {types}"
        elif "adapter_config.json" in files:
            advice = "It is an adapter, which must first be merged into its base model."
        raise ModelError(
            f"{name} cannot be served: it has no weights in transformers' safetensors format. "
            + advice
        )
    if "config.json" not in files:
        raise ModelError(f"{name} cannot be served: it has no config.json.")
    if not any(file in files for file in _TOKENIZERS):
        raise ModelError(f"{name} cannot be served: it has no {_TOKENIZERS[0]}.")


def _download(
    name: str,
    on_progress: Callable[[float], None],
    vet: Callable[[Path], object],
    vet_download: Callable[[Download], object],
) -> Path:
    sizes = _list_files(name)
    _check_listing(name, sizes)
    folder = Path(hub.hf_hub_download(name, "config.json")).parent
    vet(folder)

    weights = [_WEIGHTS]
    if _WEIGHTS not in sizes or (folder / _INDEX).exists():
        weights = _shards(Path(hub.hf_hub_download(name, _INDEX)))
    if absent := [file for file in weights if file not in sizes]:
        raise ModelError(
            f"{name} is damaged on the hub: its index names {absent[0]}, which it lacks. "
            "Use another copy of the model."
        )
    tokenizer = (
        _TOKENIZERS[:1] if _TOKENIZERS[0] in sizes else (*_TOKENIZERS, *_WITH_OTHER_TOKENIZERS)
    )
    small = {file: sizes[file] for file in (*tokenizer, *_OPTIONAL) if file in sizes}
    download = Download(name, folder, {file: sizes[file] for file in weights}, small)
    require_disk(name, download.bytes_left)
    vet_download(download)
    # Weights go last: once they are there, so are the optional files.
    return fetch_files(name, small | download.weights, on_progress)


def _plan_gguf(name: str) -> Download:
    """Its folder is derived from the files' headers."""
    match = ON_HUB.fullmatch(name)
    assert match
    with _asking_hub(repo := match["repo"]):
        sizes = remote.chosen_files(repo, match["quant"], _list_files(repo, recursive=True))
        return Download(repo, remote_folder(name, repo, sizes), sizes)


def _download_gguf(
    name: str,
    on_progress: Callable[[float], None],
    vet: Callable[[Path], object],
    vet_download: Callable[[Download], object],
) -> Path:
    download = _plan_gguf(name)
    vet(download.folder)
    require_disk(name, download.bytes_left)
    vet_download(download)
    with _asking_hub(download.name):
        fetch_files(download.name, download.weights, on_progress)
    if not (folder := local_folder(name)):
        raise ModelError(f"{name} was downloaded, but is not in the hub's cache.")
    return folder


def require_disk(name: str, needed: int) -> None:
    if needed > (free := hardware.free_disk(Path(hub.constants.HF_HUB_CACHE))):
        raise ModelError(
            f"{name} needs {needed / 1e9:.1f} GB of disk, and {free / 1e9:.1f} GB are free. "
            "Make room, or set HF_HOME to a folder on another disk."
        )


def fetch_files(name: str, sizes: Mapping[str, int], on_progress: Callable[[float], None]) -> Path:
    """In that order, into the hub's cache. Returns the last one's folder."""
    total, finished = sum(sizes.values()), 0
    logger.info("Downloading %s (%.1f GB) to %s.", name, total / 1e9, hub.constants.HF_HUB_CACHE)
    with tqdm(total=total, unit="B", unit_scale=True, desc=name.rpartition("/")[2]) as bar:

        def show(in_this_file: float) -> None:
            # A file may have two counts, of bytes received and written. The one ahead is shown.
            done = min(max(finished + in_this_file, bar.n), total)
            bar.update(done - bar.n)
            on_progress(done / total)

        for file in sizes:
            path = hub.hf_hub_download(name, file, tqdm_class=_reporting_to(show))
            finished += sizes[file]
            show(0)
    return Path(path).parent


def _reporting_to(show: Callable[[float], None]) -> Any:
    """A progress bar class for one file that draws nothing itself."""

    class Reporter(tqdm):  # type: ignore[type-arg]
        def __init__(self, *_: Any, initial: int = 0, **__: Any) -> None:
            super().__init__(disable=True)
            self.done: float = initial

        def update(self, n: float | None = 1) -> None:
            self.done += n or 0
            show(self.done)

    return Reporter
