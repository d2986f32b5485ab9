"""Which model judges for whom."""

from django.conf import settings

from chatapp.accounts.models import User
from chatapp.catalog import cards
from chatapp.catalog.cards import Catalog
from chatapp.catalog.models import Entry
from chatapp.judge.judging import Judge
from chatapp.judge.question import Question
from chatapp.judge.questions import easy
from chatapp.llm.cards import ModelCard
from chatapp.policies.models import Policy
from chatapp.policies.opinions import SecondOpinion
from inference.client import EngineError


def is_off() -> bool:
    return (settings.CONFIG.judge or "").lower() == "off"


async def for_person(user: User, policy: Policy, catalog: Catalog | None = None) -> Judge:
    if is_off():
        return Judge()
    try:
        return Judge(model_for(policy, catalog or await cards.read()), user.cache_salt)
    except EngineError:
        return Judge()


def second_opinion(user: User, policy: Policy, priority: int = 0) -> SecondOpinion:
    """For moderation. The judge is looked for only once there is a doubt."""

    async def find() -> Judge | None:
        if is_off():
            return Judge()
        try:
            catalog = await cards.read()
        except EngineError:
            return None
        judge = await for_person(user, policy, catalog)
        return None if catalog.outage and judge.model is None else judge

    return SecondOpinion(find, priority=priority)


def model_for(policy: Policy, catalog: Catalog) -> ModelCard | None:
    """Someone who picks a local model expects their words to stay here. So an external one judges
    only if the admin names it, or the policy offers nothing else.
    """
    allowed = [each for each in catalog.listings if catalog.allows(policy, each.card)]
    named = [each.card for each in allowed if each.card.id == settings.CONFIG.judge]
    offered = [each.card for each in allowed if each.entry.is_offered]
    local = [card for card in offered if not card.external]
    model = next(iter(named or local or offered), None)
    return None if model is None or (catalog.outage and not model.external) else model


def unused() -> list[Question]:
    """Those that nothing would ask here, so that no model need be checked on them."""
    return [] if Entry.objects.filter(easy__isnull=False).exists() else [easy.QUESTION]


def in_use(catalog: Catalog) -> list[ModelCard]:
    """The judges of all policies, the default policy's first."""
    policies = list(Policy.objects.order_by("-is_default", "pk")) or [Policy()]
    models = [] if is_off() else [model_for(policy, catalog) for policy in policies]
    return list({model.id: model for model in models if model}.values())
