"""The catalog as it stands: the engine's own models and the added ones, as cards."""

import logging
from dataclasses import dataclass, replace

from django.conf import settings

from chatapp.accounts.sealing import unseal
from chatapp.base.database import query
from chatapp.base.errors import RefusalError
from chatapp.catalog import quick
from chatapp.catalog.models import Entry
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard, Server
from chatapp.policies.models import Policy
from inference.client import EngineError

logger = logging.getLogger(__name__)

VISION = "vision"
"""What the engine's host calls the model that describes images."""
VISION_CONTEXT = 1024


@dataclass(frozen=True)
class Listing:
    card: ModelCard
    entry: Entry  # unsaved, for a model of the engine's that has no row


@dataclass(frozen=True)
class Catalog:
    listings: list[Listing]  # the default first
    outage: EngineError | None  # why the engine, and so each local model, is down

    def card(self, entry_id: int | None) -> ModelCard | None:
        found = (each.card for each in self.listings if entry_id and each.entry.pk == entry_id)
        return next(found, None)

    def current_name(self, name: str | None) -> str | None:
        """A former default's name means the model that replaced it, unless it was added again."""
        cards = [each.card for each in self.listings]
        if any(card.id == name for card in cards):
            return name
        return next((card.id for card in cards if name in card.traits.replaces), name)

    def allows(self, policy: Policy, card: ModelCard) -> bool:
        names = [each.card.id for each in self.listings]
        return policy.allows_model(
            card.id, external=card.external, among=names, replaces=card.traits.replaces
        )


async def read() -> Catalog:
    """Raises EngineError if the engine is down and no other model could answer."""
    entries = await query(lambda: list(Entry.objects.order_by("name")))
    own = next((e for e in entries if e.kind == Entry.Kind.BUILT_IN), Entry())
    added = [e for e in entries if e is not own and e.context_length]
    outage = None
    try:
        first, *others = await engine.model_cards(engine.client())
    except EngineError as error:
        if not any(entry.kind == Entry.Kind.EXTERNAL for entry in added):
            raise
        outage, others = error, []
        first = ModelCard(
            str(own) or "default", own.context_length or engine.UNSTATED_CONTEXT, traits=own.traits
        )
    if first.quick_model and first.quick_model != own.quick_model and can_host():
        await query(quick.add, first.quick_model)
        return await read()
    first, *others = (replace(card, read_timeout=own.read_timeout) for card in (first, *others))
    listings = [Listing(first, own), *(Listing(card, Entry()) for card in others)]
    taken = {each.card.id for each in listings}
    listings += [Listing(card_of(entry), entry) for entry in added if entry.name not in taken]
    return Catalog(sorted(listings, key=lambda each: not each.entry.is_default), outage)


def card_of(entry: Entry) -> ModelCard:
    """For an added model."""
    config = settings.CONFIG
    if entry.kind == Entry.Kind.EXTERNAL:
        server = Server(entry.url, secret_of(entry) or None, entry.source, external=True)
    else:
        server = _hosted(str(entry.pk))
    context = entry.context_length or engine.UNSTATED_CONTEXT
    context = min(context, config.context or context)
    return ModelCard(
        entry.name,
        context,
        server,
        reads_images=entry.reads_images,
        read_timeout=entry.read_timeout,
        traits=entry.traits,
    )


def vision() -> ModelCard | None:
    """The model that describes images, unless it is turned off or the engine cannot add it."""
    if settings.CONFIG.vision_model.lower() == "off" or not can_host():
        return None
    return ModelCard("The vision model", VISION_CONTEXT, _hosted(VISION), reads_images=True)


def can_host() -> bool:
    return settings.CONFIG.engine_admin_key is not None


def _hosted(hosted_id: str) -> Server:
    config = settings.CONFIG
    address = f"{(config.engine_url or '').removesuffix('/v1')}/hosted/{hosted_id}"
    return Server(address, config.engine_key, "default", hosted_id=hosted_id)


def secret_of(entry: Entry) -> str:
    """One that a former secret key sealed must not take the other models down with it."""
    try:
        return unseal(entry.sealed_secret) if entry.sealed_secret else ""
    except RefusalError:
        logger.warning("The stored key of %s cannot be read. Enter it again.", entry)
        return ""
