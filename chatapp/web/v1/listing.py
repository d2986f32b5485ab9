"""/v1/models: the chat models that the caller may use."""

from django.http import HttpRequest, JsonResponse

from chatapp.base.database import query
from chatapp.base.errors import ForbiddenError
from chatapp.catalog import routing
from chatapp.llm.cards import ModelCard
from chatapp.plans.limits import limits_for
from chatapp.policies.access import for_user
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.endpoint import endpoint


@endpoint("GET")
async def list_models(call: ApiCall, _: HttpRequest) -> JsonResponse:
    policy, limits = await query(for_user, call.user), await query(limits_for, call.user)
    try:
        offered = await routing.offered(policy)
    except ForbiddenError:
        offered = []
    return JsonResponse({"object": "list", "data": [_shown(limits.fit(each)) for each in offered]})


@endpoint("GET")
async def get_model(call: ApiCall, _: HttpRequest, name: str) -> JsonResponse:
    policy, limits = await query(for_user, call.user), await query(limits_for, call.user)
    return JsonResponse(_shown(limits.fit(await routing.resolve(policy, name, strict=True))))


def _shown(model: ModelCard) -> Json:
    return {
        "id": model.id,
        "object": "model",
        "created": 0,
        "owned_by": "foreign" if model.external else "hearth",
        "max_model_len": model.context_length,
        "reads_images": model.reads_images,
    }
