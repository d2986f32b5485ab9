"""What the engines of loaded models are doing now."""

import asyncio
import logging

from pydantic import BaseModel, ValidationError

from chatapp.catalog import cards
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.client import EngineError

logger = logging.getLogger(__name__)


class Rank(BaseModel):
    rank: int
    host: str
    step_seconds: float
    busy_seconds: float


class Stats(BaseModel):
    running: int
    queued: int
    blocks_total: int
    blocks_in_use: int
    preemptions: int = 0
    computed_tokens: int = 0
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    ranks: list[Rank] = []

    @property
    def kv_use(self) -> float:
        return self.blocks_in_use / max(self.blocks_total, 1)


def read() -> dict[str, Stats]:
    """By model. One that is unloaded, down or external is left out, and none is loaded for this."""
    try:
        return engine.run(lambda _: _read())
    except EngineError as error:
        logger.debug("The engine has no figures: %s", error)
        return {}


async def _read() -> dict[str, Stats]:
    models = [each.card for each in (await cards.read()).listings if not each.card.external]
    found = await asyncio.gather(*map(_stats, models))
    return {model.id: stats for model, stats in zip(models, found, strict=True) if stats}


async def _stats(model: ModelCard) -> Stats | None:
    try:
        return Stats.model_validate(await engine.client_for(model).stats())
    except (EngineError, ValidationError) as error:
        logger.debug("%s has no figures: %s", model.id, error)
        return None
