"""Sending a browser to its provider, and taking it back."""

from dataclasses import asdict
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponseRedirect
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_GET

from chatapp.accounts import joining, links, sign_in
from chatapp.accounts.models import Provider, User
from chatapp.base.errors import ConflictError, ForbiddenError, NotFoundError, RefusalError
from chatapp.sso import identities, protocol

_FLOW = "oidc_flow"
_ERROR = "oidc_error"


def redirect_uri(request: HttpRequest) -> str:
    return f"{links.origin_of(request)}{settings.CONFIG.base_path}/oidc/callback"


def leave(request: HttpRequest, provider_id: int, destination: str) -> str:
    """The address at which the person signs in."""
    flow = protocol.Flow(provider_id, redirect_uri(request), destination)
    url = protocol.authorization_url(_provider(provider_id), flow)
    request.session[_FLOW] = asdict(flow)
    return url


@require_GET
def callback(request: HttpRequest) -> HttpResponseRedirect:
    query = {}
    try:
        flow = _take_flow(request)
        if flow.destination:
            query["next"] = flow.destination
        sign_in.admit(request, _person(request, flow))
    except RefusalError as refusal:
        # Not in the address, where anyone could write a message and send the link.
        request.session[_ERROR] = str(refusal)
        query["sign_in_error"] = "1"
    return HttpResponseRedirect(f"{settings.CONFIG.base_path}/?{urlencode(query)}".rstrip("?"))


def take_error(request: HttpRequest) -> str:
    return str(request.session.pop(_ERROR, ""))


def _take_flow(request: HttpRequest) -> protocol.Flow:
    kept = request.session.pop(_FLOW, None)
    if not (kept and constant_time_compare(kept["state"], request.GET.get("state", ""))):
        raise ConflictError("This sign-in began in another browser or is over. Try again.")
    return protocol.Flow(**kept)


def _person(request: HttpRequest, flow: protocol.Flow) -> User:
    provider = _provider(flow.provider_id)
    if request.GET.get("iss", provider.issuer).rstrip("/") != provider.issuer.rstrip("/"):
        raise ForbiddenError(f"The answer did not come from {provider}.")
    if "code" not in request.GET:
        cause = request.GET.get("error", "no reason given")
        raise ForbiddenError(f"{provider} did not sign you in ({cause:.100}).")
    claims = protocol.redeem(provider, flow, request.GET["code"])
    try:
        return identities.person_for(provider, claims)
    except identities.PasswordNeededError as refusal:
        joining.offer(request, refusal.join_request)
        raise


def _provider(provider_id: int) -> Provider:
    provider = Provider.objects.filter(pk=provider_id, enabled=True).first()
    if provider is None:
        raise NotFoundError("This way of signing in has been turned off.")
    return provider
