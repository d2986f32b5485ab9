"""From a model's name to the model that answers, and the one that stands behind it."""

from dataclasses import dataclass, replace
from typing import Literal

from chatapp.accounts.models import User
from chatapp.base.errors import ForbiddenError
from chatapp.catalog import cards, judges
from chatapp.catalog.cards import Catalog, Listing
from chatapp.judge.questions import easy
from chatapp.llm.cards import ModelCard
from chatapp.policies.models import Policy
from inference.client import BadRequestError

_LONGEST_EASY = 120  # characters, on one line
_JUDGE_SECONDS = 5


@dataclass(frozen=True)
class Opening:
    """A chat's first message, which a smaller model takes if the judge finds it easy."""

    user: User
    text: str
    priority: int = 0


async def offered(policy: Policy, catalog: Catalog | None = None) -> list[ModelCard]:
    """The models that a policy allows, the default first."""
    return [listing.card for listing in _offered(catalog or await cards.read(), policy)]


async def resolve(
    policy: Policy,
    name: str | None,
    *,
    opening: Opening | None = None,
    strict: bool = False,
    catalog: Catalog | None = None,
) -> ModelCard:
    """The model to ask, with its `fallback`. The policy allows both.

    A name that is unknown or forbidden gets the default, or if `strict` a 404. Raises EngineError
    while the engine is down, unless an external model can answer.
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
    smaller = substitute(entry.easy_id, "easy")
    if smaller and opening and await _is_easy(opening, policy, catalog):
        return replace(smaller, fallback=model)
    timeout = entry.patience if fallback else None
    return replace(model, fallback=fallback, first_token_timeout=timeout)


async def _is_easy(opening: Opening, policy: Policy, catalog: Catalog) -> bool:
    """In doubt, it is not."""
    text = opening.text.strip()
    if not 0 < len(text) <= _LONGEST_EASY or "\n" in text:
        return False
    judge = await judges.for_person(opening.user, policy, catalog)
    verdict = await judge.decide(
        easy.QUESTION, {"message": text}, priority=opening.priority, timeout=_JUDGE_SECONDS
    )
    return verdict is True


def _offered(catalog: Catalog, policy: Policy) -> list[Listing]:
    listings = [
        each
        for each in catalog.listings
        if each.entry.is_offered and catalog.allows(policy, each.card)
    ]
    if not listings:
        raise ForbiddenError("Your policy allows none of the models. Ask your admin.")
    return listings
