"""Loading a model of sentence-transformers, ready for a CPU."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

GRANITE = "ibm-granite/granite-embedding-107m-multilingual"
MMARCO = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"

# Both have XLM-RoBERTa's vocabulary, which takes 300 MB. Its own class in transformers builds that
# twice over, and the class for Granite's tokenizers reads tokenizer.json as it is.
_ALIKE = (GRANITE, MMARCO)
_AS_PUBLISHED = {"tokenizer_type": "granite"}
_NEEDED = ("*.json", "model.safetensors")

logger = logging.getLogger(__name__)

_vocabularies: dict[tuple[str, ...], Any] = {}
_one_at_a_time = threading.Lock()  # transformers imports lazily, and sets torch's default type


def load(kind: str, name: str, **options: Any) -> Any:
    """`kind` names the library's class. Blocks, perhaps for a download."""
    if is_missing(name):  # Beforehand, since no other model should have to wait for a large one.
        from huggingface_hub import snapshot_download

        snapshot_download(name, allow_patterns=list(_NEEDED))
    with _one_at_a_time:
        import sentence_transformers
        import torch
        from transformers.utils.logging import disable_progress_bar

        from retrieval.fused import fuse

        disable_progress_bar()
        # It would warn of weights in bfloat16, which `fuse` widens.
        logging.getLogger("sentence_transformers.base.model").setLevel(logging.ERROR)
        # The engine's threads have the cores; a second thread here would only contend with them.
        torch.set_num_threads(1)
        if name in _ALIKE:
            options["processor_kwargs"] = dict(_AS_PUBLISHED)
        model = _from_cache_or_hub(getattr(sentence_transformers, kind), name, options).eval()
        if name in _ALIKE:
            tokenizer = model.tokenizer.backend_tokenizer
            tokenizer.model = _vocabularies.setdefault(_ALIKE, tokenizer.model)
        fuse(model)
        return model


def is_missing(name: str) -> bool:
    """Whether it is one of Hearth's own choice that has not been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    return name in _ALIKE and not isinstance(try_to_load_from_cache(name, "model.safetensors"), str)


def how_to_get(name: str) -> str:
    files = " ".join(f"--include '{pattern}'" for pattern in _NEEDED)
    return (
        f"Let the server reach Hugging Face, or run `hf download {name} {files}` on another "
        "machine and copy the result into the server's Hugging Face cache. No restart is needed."
    )


def _from_cache_or_hub(make: Callable[..., Any], name: str, options: dict[str, Any]) -> Any:
    """Given a hub name, the libraries contact the hub even when told to use local files only."""
    from huggingface_hub import try_to_load_from_cache

    # Without its list of modules, an embedder would load with the wrong pooling.
    file = "modules.json" if make.__name__ == "SentenceTransformer" else "model.safetensors"
    cached = None if Path(name).is_dir() else try_to_load_from_cache(name, file)
    if isinstance(cached, str):
        try:
            return make(str(Path(cached).parent), device="cpu", local_files_only=True, **options)
        except (OSError, ValueError, TypeError) as error:
            logger.info("The cached copy of %s is not whole: %s", name, error)
    return make(name, device="cpu", **options)
