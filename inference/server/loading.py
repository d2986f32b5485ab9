"""From a model's name to a running engine."""

import dataclasses
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from inference.hub import model_folder
from inference.models.config import ModelConfig
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError
from inference.server.model import ServedModel
from inference.server.prompts import PromptWriter
from inference.text.files import default_sampling
from inference.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from inference.sharding.leader import Leader

logger = logging.getLogger(__name__)

DRAFT_MODELS = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Qwen/Qwen3-4B-Instruct-2507": "Qwen/Qwen3-0.6B",
    "Qwen/Qwen3-4B-Instruct-2507-FP8": "Qwen/Qwen3-0.6B",
}


@dataclass(frozen=True)
class Loader:
    options: Callable[[Path], EngineOptions]  # for the model in a folder
    draft_model: str | None
    fast_forward: bool
    report: Callable[[str], None]  # is told what the wait is for
    ranks: "Leader | None" = None

    def load(self, name: str, fallback: str | None = None) -> ServedModel:
        try:
            return self._load(name)
        except ModelError as error:
            if fallback is None or fallback == name:
                raise
            logger.warning("%s Falling back to %s.", error, fallback)
        return self._load(fallback)

    def _load(self, name: str) -> ServedModel:
        folder = self._fetch(name, self._check_fit)
        options = self.with_draft(name, self.options(folder))
        self.report(f"Loading {name}.")
        tokenizer = Tokenizer(folder)
        prompts = PromptWriter(folder, tokenizer)

        from inference.engine import Engine  # slow to import, and /health should not wait

        if self.ranks:
            self.ranks.prepare(name, options)
        engine = Engine(options, self.ranks)
        capacity = options.max_running + options.max_queued
        return ServedModel(
            name,
            tokenizer,
            prompts,
            engine,
            capacity,
            fast_forward=self.fast_forward,
            sampling=default_sampling(folder),
        )

    def with_draft(self, name: str, options: EngineOptions) -> EngineOptions:
        if options.speculation not in ("auto", "draft"):
            return options
        if self.draft_model:
            return dataclasses.replace(options, draft_model=self._fetch(self.draft_model))
        if name in DRAFT_MODELS:
            try:
                return dataclasses.replace(options, draft_model=self._fetch(DRAFT_MODELS[name]))
            except ModelError as error:
                logger.warning("%s Speculating with n-grams only.", error)
                return dataclasses.replace(options, speculation="ngram")
        if options.speculation == "draft":
            raise ModelError(f"No draft model is known for {name}. Name one with --draft-model.")
        return options

    def _check_fit(self, folder: Path) -> None:
        from inference.backend import backend_for

        options, config = self.options(folder), ModelConfig.read(folder)
        if self.ranks:
            self.ranks.own.fit(options, config)
        else:
            backend_for(options, ModelSize.of(config))

    def _fetch(self, name: str, vet: Callable[[Path], object] = ModelConfig.read) -> Path:
        self.report(f"Looking for {name}.")
        return model_folder(
            name, lambda share: self.report(f"Downloading {name}: {share:.0%}."), vet
        )
