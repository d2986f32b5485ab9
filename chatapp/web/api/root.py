"""Everything under /api. A route needs a sign-in unless it says otherwise."""

from typing import Any

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.operation import Operation
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from pydantic_core import to_json

from chatapp.web.api import failures
from chatapp.web.api.auth import Identify
from chatapp.web.api.routes import (
    account,
    admin,
    conversations,
    history,
    knowledge,
    memory,
    messages,
    projects,
    security,
    session,
    shares,
    tools,
    transfer,
    voice,
)
from chatapp.web.api.routes import moderation as policies
from chatapp.web.api.routes import training as monitoring
from inference.protocol import check_containers


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        view: Any = operation.view_func
        return str(view.__name__)


class _Json(BaseRenderer):
    """Pydantic's encoder, so that a message reads the same here as on the socket."""

    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return to_json(data)


class _BoundedParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        check_containers(request.body)
        return super().parse_body(request)


api = _Api(
    title="Hearth",
    auth=Identify(),
    parser=_BoundedParser(),
    renderer=_Json(),
    docs_url=None,
    openapi_url=None,
)
failures.install(api)

for routes in (session, account, security, admin, conversations, messages, projects, shares):
    api.add_router("", routes.router)
for routes in (history, knowledge, memory, monitoring, policies, tools, transfer, voice):
    api.add_router("", routes.router)
