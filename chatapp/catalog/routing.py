"""From a model's name to the model that answers, and the one that stands behind it."""

from dataclasses import replace
from typing import Literal

from chatapp.base.errors import ForbiddenError
from chatapp.catalog import cards, easy
from chatapp.catalog.cards import Catalog, Listing
from chatapp.llm.cards import ModelCard
from chatapp.policies.models import Policy
from inference.client import BadRequestError


async def offered(policy: Policy, catalog: Catalog | None = None) -> list[ModelCard]:
    """The models that a policy allows, the default first."""
    return [listing.card for listing in _offered(catalog or await cards.read(), policy)]


async def resolve(
    policy: Policy,
    name: str | None,
    *,
    opening: str | None = None,
    strict: bool = False,
    catalog: Catalog | None = None,
) -> ModelCard:
    """The model to ask, with its `fallback`. The policy allows both.

    A name that is unknown or forbidden gets the default, or if `strict` a 404. `opening` is a
    chat's first message, which a smaller model takes if it is easy. Raises EngineError while
    the engine is down, unless an external model can answer.
    """
    catalog = catalog or await cards.read()
    listings = _offered(catalog, policy)
    meant = catalog.current_name(name)
    named = next((each for each in listings if each.card.id == meant), None)
    if strict and named is None and name != "default":
        names = ", ".join(each.card.id for each in listings)
        message = f"There is no such model. You can use {names} and 'default'."
        raise BadRequestError(message, "model", "model_not_found", 404)
    chosen = named or listings[0]
    model, entry = chosen.card, chosen.entry
    if named is None and name not in (None, "default") and not catalog.outage:
        model = replace(model, instead_of=name)

    def substitute(entry_id: int | None, reason: Literal["fallback", "easy"]) -> ModelCard | None:
        card = catalog.card(entry_id)
        if card is None or not catalog.allows(policy, card):
            return None
        if catalog.outage and not card.external:
            return None
        return replace(card, instead_of=model.id, substitution=reason)

    fallback = substitute(entry.fallback_id, "fallback")
    if catalog.outage and not model.external:
        if fallback is None:
            raise catalog.outage
        return replace(fallback, outage=catalog.outage)
    if opening and easy.is_easy(opening) and (smaller := substitute(entry.easy_id, "easy")):
        return replace(smaller, fallback=model)
    timeout = entry.patience if fallback else None
    return replace(model, fallback=fallback, first_token_timeout=timeout)


def _offered(catalog: Catalog, policy: Policy) -> list[Listing]:
    listings = [
        each
        for each in catalog.listings
        if each.entry.is_offered and catalog.allows(policy, each.card)
    ]
    if not listings:
        raise ForbiddenError("Your policy allows none of the models. Ask your admin.")
    return listings
