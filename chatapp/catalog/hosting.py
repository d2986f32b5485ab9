"""Keeping the engine's host in step with the catalog. The host remembers nothing over a restart."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from django.conf import settings

from chatapp.base.database import query
from chatapp.catalog.cards import VISION, VISION_CONTEXT, card_of, secret_of, vision
from chatapp.catalog.models import Entry, MemoryBudget
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.client import BadRequestError, OverloadedError, StalledError, UnavailableError
from inference.protocol import HostedModel, HostedStatus, HostPlan, HostStatus

LOADING_SECONDS = 600.0
_POLL_SECONDS = 0.25
_MAKING_ROOM_SECONDS = 5  # a model also waits while idle ones are unloaded for it


async def ready(
    model: ModelCard, on_wait: Callable[[HostedStatus], object] = lambda _: None
) -> None:
    """Return once a model can be asked, having had it loaded if need be."""
    if model.server is None or not model.server.hosted_id:
        return
    deadline, waited, last = 0.0, 0.0, None
    while (status := await _load(model.server.hosted_id)).state != "ready":
        if status.state == "failed":
            raise UnavailableError(f"{model.id} cannot be loaded. An admin can see why.")
        waited += _POLL_SECONDS if status.state == "waiting" else 0
        if waited > _MAKING_ROOM_SECONDS and model.fallback:
            raise OverloadedError(f"Other models hold the memory that {model.id} needs.", 5)
        if status != last:  # a large model takes longer than that to download and pack
            deadline, last = time.monotonic() + LOADING_SECONDS, status
        elif time.monotonic() > deadline:
            raise StalledError(f"{model.id} has not loaded in ten minutes.")
        on_wait(status)
        await asyncio.sleep(_POLL_SECONDS)


def progress(status: HostedStatus, model: str) -> str | None:
    """What to tell a person who waits, if there is more to say than that it loads."""
    if status.state == "downloading" and status.downloaded:
        return f"Downloading {model}, {status.downloaded:.0%}"
    if status.state == "waiting":
        return f"Waiting for memory to load {model}"
    if status.state == "loading" and status.packed is not None:
        return f"Packing {model} for its first use, {status.packed:.0%}"
    return None


async def recall(name: str, context_length: int) -> ModelCard:
    """The model that a turn used, made ready for the jobs that follow the turn."""
    entry = await query(Entry.objects.exclude(kind=Entry.Kind.BUILT_IN).filter(name=name).first)
    card = card_of(entry) if entry else await engine.model_card(engine.client(), name)
    model = replace(card, id=name, context_length=context_length)
    await ready(model)
    return model


async def declare() -> HostStatus:
    """Tell the host of every model, and see new ones through their first load."""
    plan, untried = await query(_plan)
    status = await engine.host().declare(plan)
    for model_id, model in status.models.items():
        if model.context_length and model_id != VISION:
            served = model.model_dump(include={"context_length", "reads_images"})
            served["stored_traits"] = model.traits.model_dump()
            row = Entry.objects.filter(pk=model_id).exclude(**served)
            if await query(row.exists):
                await query(row.update, **served)
        elif model_id in untried and model.state == "unloaded":
            status.models[model_id] = await engine.host().load(model_id)
    return status


async def note_built_in() -> None:
    """Keep the name of the engine's own model, for the times when the engine cannot say it."""
    card = await engine.model_card(engine.client())
    entry = await query(Entry.built_in)
    now = (card.id, card.context_length, card.traits.model_dump())
    if (entry.source, entry.context_length, entry.stored_traits) != now:
        entry.source, entry.context_length, entry.stored_traits = now
        await query(entry.save, update_fields=["source", "context_length", "stored_traits"])


async def _load(model_id: str) -> HostedStatus:
    try:
        return await engine.host().load(model_id)
    except BadRequestError:  # the engine has restarted
        if model_id not in (await declare()).models:
            raise UnavailableError("The model has been removed.") from None
        return await engine.host().load(model_id)


def _plan() -> tuple[HostPlan, set[str]]:
    entries, budget = Entry.objects.filter(kind=Entry.Kind.HOSTED), MemoryBudget.current()
    models = [
        HostedModel.model_validate(
            {
                "id": str(entry.pk),
                "source": entry.source,
                "token": secret_of(entry),
                "quantization": entry.quantization or None,
                "context": entry.context_limit or settings.CONFIG.context,
            }
        )
        for entry in entries
    ]
    if vision():
        source = settings.CONFIG.vision_model
        models.append(HostedModel(id=VISION, source=source, context=VISION_CONTEXT))
    plan = HostPlan(
        models=models,
        memory_bytes=round(budget.memory_gb * 1e9) if budget.memory_gb else None,
        idle_seconds=60 * budget.idle_minutes,
    )
    return plan, {str(entry.pk) for entry in entries if entry.context_length is None}
