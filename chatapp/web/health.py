"""GET /health: 200 once a chat would work, and 503 with the reason before.

A 200 lists any outages, for a monitor: the alerts are jobs, and stop when jobs do.
"""

from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from chatapp.accounts.models import Site
from chatapp.base import outages
from chatapp.base.database import query
from chatapp.llm import engine
from inference.client import EngineError


@csrf_exempt
async def health(_: HttpRequest) -> JsonResponse:
    try:
        await query(Site.current)
        await engine.model_cards(engine.client())
    except Error:
        reason = "The database cannot be read."
    except EngineError as error:
        reason = str(error)
    else:
        missing = outages.current()
        return JsonResponse({"status": "ok"} | ({"outages": missing} if missing else {}))
    return JsonResponse({"status": "unavailable", "reason": reason}, status=503)
