"""/v1/models, and from a model's name to its server."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, JsonResponse

from chatapp.database import query
from chatapp.errors import ForbiddenError
from chatapp.plans.limits import limits_for
from chatapp.policies.access import for_user
from chatapp.policies.models import Policy
from chatapp.turns import engine
from chatapp.turns.prompt import ModelCard
from chatapp.v1.calls import Call
from chatapp.v1.endpoint import endpoint
from inference.client import BadRequestError, EngineClient


@dataclass(frozen=True)
class Target:
    model: ModelCard
    client: EngineClient
    name: str  # by which its server knows it


@endpoint("GET")
async def list_models(call: Call, _: HttpRequest) -> JsonResponse:
    policy, limits = await query(for_user, call.user), await query(limits_for, call.user)
    cards = [_card(limits.fit(model)) for model in await _offered(policy)]
    return JsonResponse({"object": "list", "data": cards})


@endpoint("GET")
async def get_model(call: Call, _: HttpRequest, name: str) -> JsonResponse:
    policy, limits = await query(for_user, call.user), await query(limits_for, call.user)
    return JsonResponse(_card(limits.fit((await resolve(policy, name)).model)))


async def resolve(policy: Policy, name: str) -> Target:
    """A model that the policy forbids looks the same as one that does not exist."""
    offered = await _offered(policy)
    if not offered:
        raise ForbiddenError("Your policy allows none of the models.")
    for model in offered:
        if name in ("default", model.id):
            return Target(model, engine.client(), model.id)
    names = ", ".join(model.id for model in offered)
    message = f"There is no such model. You can use {names} and 'default'."
    raise BadRequestError(message, "model", "model_not_found", 404)


async def fallback(policy: Policy, failed: Target) -> Target | None:
    return None


async def _offered(policy: Policy) -> list[ModelCard]:
    cards = await engine.model_cards(engine.client())
    return [card for card in cards if policy.allows_model(card.id)]


def _card(model: ModelCard) -> dict[str, Any]:
    return {
        "id": model.id,
        "object": "model",
        "created": 0,
        "owned_by": "hearth",
        "max_model_len": model.context_length,
    }
