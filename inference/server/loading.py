"""From a model's name to a running engine."""

import dataclasses
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from inference import vetting
from inference.catalog import choice
from inference.catalog.choice import Choice
from inference.catalog.entries import QUICK
from inference.catalog.machine import Machine
from inference.gguf.index import Index
from inference.gguf.names import is_gguf_folder
from inference.hub import Download, HubUnreachableError, is_cached, model_folder
from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError, UnwiredError
from inference.server.model import ServedModel
from inference.server.packing import packing_progress
from inference.server.prompts import PromptWriter
from inference.text.files import default_sampling
from inference.text.tokenizer import Tokenizer
from inference.transformers_backend.choice import native_or_transformers
from inference.verification.verdict import verified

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

    def load(self, name: str | None, fallback: str | None = None) -> ServedModel:
        """With no name, this machine's default, or else the next best that can be had."""
        options = self.options(Path())
        first, *others = [choice.named(name, options)] if name else _defaults(options)
        if fallback and fallback != first.name:
            others.insert(0, choice.named(fallback, options))
        model = self._first_that_loads(first, others)
        if name is None:
            model.about["replaces"] = choice.note_served(model.name, options)
            model.about["quick_model"] = None if model.name == QUICK.name else QUICK.name
        return model

    def _first_that_loads(self, wanted: Choice, others: list[Choice]) -> ServedModel:
        """If none does, the wanted one's error is raised."""
        try:
            return self._load(wanted)
        except ModelError as error:
            refusal = last = _bare(error)
        is_offline = False
        for other in others:
            is_offline |= isinstance(last, HubUnreachableError)
            if is_offline and not (is_cached(other.name) or Path(other.name).exists()):
                continue
            logger.warning("%s Falling back to %s.", last, other.name)
            try:
                model = self._load(other)
            except ModelError as error:
                last = _bare(error)
                continue
            notice = f"It stands in for {wanted.name}, which each start tries again. {refusal}"
            model.about["notice"] = " ".join(filter(None, [notice, model.about["notice"]]))
            return model
        if last is not refusal:
            logger.warning("%s", last)
        raise refusal

    def _load(self, chosen: Choice) -> ServedModel:
        name = chosen.name
        folder = self._fetch(name, lambda folder: chosen.applied_to(self.options(folder)))
        options = self.with_draft(name, chosen.applied_to(self.options(folder)))
        speed = _expected_speed(options)
        tokenizer = Tokenizer(folder)
        prompts = PromptWriter(folder, tokenizer)
        options = verified(options, self.report, sharded=self.ranks is not None)
        self.report(f"Loading {name}.")

        from inference.engine import Engine  # slow to import, and /health should not wait

        with packing_progress(name, self.report) as on_packing:
            options = dataclasses.replace(options, on_packing=on_packing)
            if self.ranks:
                self._check_fit(options)  # which refuses one that transformers would have to run
                self.ranks.prepare(name, options)
            engine = Engine(options, self.ranks)
        capacity = options.max_running + options.max_queued
        model = ServedModel(
            name,
            tokenizer,
            prompts,
            engine,
            capacity,
            fast_forward=self.fast_forward,
            sampling=default_sampling(folder),
        )
        is_native = options.model_impl != "transformers"
        notice = engine.notice
        if model.no_images:
            logger.warning("%s", blind := f"This model takes no images here, as {model.no_images}.")
            notice = f"{notice} {blind}" if notice else blind
        if is_gguf_folder(folder):
            notice = " ".join(filter(None, [notice, *Index.read(folder).notices])) or None
        model.about = {"tokens_per_second": speed if is_native else None, "notice": notice}
        return model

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

    def _check_fit(self, options: EngineOptions) -> None:
        if self.ranks:
            fit = partial(self.ranks.own.fit, options, ModelConfig.read(options.model))
            native_or_transformers(options, fit, sharded=True)
        else:
            vetting.check_fit(options)

    def _fetch(self, name: str, options: Callable[[Path], EngineOptions] | None = None) -> Path:
        """With `options`, it must also fit."""
        title = name

        def vet(folder: Path) -> None:
            if options is None:
                ModelConfig.read(folder)
            else:
                self._check_fit(options(folder))

        def vet_download(download: Download) -> None:
            nonlocal title
            title = f"{name} ({sum(download.weights.values()) / 1e9:.1f} GB)"
            vetting.check_download(download, options and options(download.folder))

        self.report(f"Looking for {name}.")
        return model_folder(
            name, lambda share: self.report(f"Downloading {title}: {share:.0%}."), vet, vet_download
        )


def _bare(error: ModelError) -> ModelError:
    """Its traceback would keep a half-loaded model in memory while the next one loads."""
    return type(error)(str(error))


def _defaults(options: EngineOptions) -> list[Choice]:
    machine, choices = choice.defaults(options)
    logger.info("%s HEARTH_MODEL chooses another.", choice.explained(choices[0], machine))
    return choices


def _expected_speed(options: EngineOptions) -> float | None:
    """Ask before the weights are loaded, as a first measurement takes memory."""
    try:
        size = ModelSize.of(ModelConfig.read(options.model))
    except UnwiredError:
        return None
    machine = Machine.here(options)
    gpu = None if options.cpu_if_gpu_is_full else machine.gpu  # which is usually full
    memory = FreeMemory.assumed(0, options.quantization, on_gpu=gpu is not None)
    return round((gpu or machine.cpu).speed(size, memory), 1) or None
