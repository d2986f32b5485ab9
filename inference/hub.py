"""From a model's name to a folder that holds it."""

import json
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from tqdm import tqdm

from inference.options import ModelError

logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_INDEX = "model.safetensors.index.json"
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_REQUIRED = ("config.json", "tokenizer.json")
_OPTIONAL = (
    "chat_template.jinja",
    "chat_template.json",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    _INDEX,
)


def model_folder(
    name: str,
    on_progress: Callable[[float], None] = lambda _: None,
    vet: Callable[[Path], object] = lambda _: None,
) -> Path:
    """The folder itself, or a hub model's folder in the cache, downloaded if it is not all there.

    A cached model is used without a word to the network. `on_progress` gets the share downloaded.
    `vet` gets the folder before any weights are downloaded into it, and may raise ModelError.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        if missing := _missing_file(folder):
            raise ModelError(f"{folder} is not a model's folder: it has no {missing}.")
        return folder
    with _asking_hub(name):
        config = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and not _missing_file(Path(config).parent):
            return Path(config).parent
        return _download(name, on_progress, vet)


def config_folder(name: str) -> Path:
    """Likewise, but only config.json is downloaded, and only that need be there."""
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
    except Exception as error:  # the hub, its HTTP client and its downloader each have their own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"{name} is not in the cache and cannot be downloaded: {cause}") from error


def _missing_file(folder: Path) -> str | None:
    weights = ["model.safetensors"]
    if (folder / _INDEX).exists():
        try:
            weights = sorted(set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values()))
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{folder / _INDEX} is damaged.") from error
    return next((name for name in (*_REQUIRED, *weights) if not (folder / name).exists()), None)


def _download(
    name: str, on_progress: Callable[[float], None], vet: Callable[[Path], object]
) -> Path:
    listing = hub.HfApi().list_repo_tree(name)
    sizes = {entry.path: entry.size for entry in listing if isinstance(entry, hub.RepoFile)}
    weights = sorted(filter(_WEIGHTS.fullmatch, sizes))
    if missing := [file for file in _REQUIRED if file not in sizes]:
        raise ModelError(f"{name} cannot be served: it has no {missing[0]}.")
    if not weights:
        raise ModelError(f"{name} cannot be served: it has no weights in safetensors format.")

    folder = Path(hub.hf_hub_download(name, "config.json")).parent
    vet(folder)
    needed = sum(sizes[file] for file in weights if not (folder / file).exists())
    if needed > (free := shutil.disk_usage(folder).free):
        raise ModelError(
            f"{name} needs {needed / 1e9:.1f} GB of disk, and {free / 1e9:.1f} GB are free. "
            "Make room, or set HF_HOME to a folder on another disk."
        )

    # Weights go last: once they are there, so are the optional files.
    files = [file for file in (*_REQUIRED, *_OPTIONAL) if file in sizes] + weights
    total, finished = sum(sizes[file] for file in files), 0
    logger.info("Downloading %s (%d MB).", name, total // 10**6)
    with tqdm(total=total, unit="B", unit_scale=True, desc=name.rpartition("/")[2]) as bar:

        def show(in_this_file: float) -> None:
            # A file may have two counts, of bytes received and written. The one ahead is shown.
            done = min(max(finished + in_this_file, bar.n), total)
            bar.update(done - bar.n)
            on_progress(done / total)

        for file in files:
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
