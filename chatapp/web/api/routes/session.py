"""Signing in and out. These are the routes that need no sign-in."""

from django.http import HttpRequest
from django.middleware.csrf import get_token
from ninja import Router

from chatapp.accounts import links, people, throttle
from chatapp.accounts import sign_in as signing_in
from chatapp.accounts.jobs import send_reset
from chatapp.accounts.models import MailServer, Provider, Role, Site, User
from chatapp.accounts.sealing import seal
from chatapp.base.jobs.registry import enqueue
from chatapp.policies.access import effective_policy
from chatapp.policies.models import Policy
from chatapp.web import sign_on as oidc
from chatapp.web.api import schemas
from chatapp.web.api.auth import caller, require_csrf_token

router = Router(auth=None)


def describe(request: HttpRequest, user: User | None) -> schemas.Session:
    policy = effective_policy(user) if user else Policy()
    providers = Provider.objects.filter(enabled=True)
    return schemas.Session(
        user=user and _person(user),
        csrf_token=get_token(request),
        needs_setup=people.needs_setup(),
        public_shares=Site.current().public_shares,
        features=schemas.Features.model_validate(policy, from_attributes=True),
        retention_days=policy.retention_days,
        second_factor=signing_in.is_code_due(request),
        providers=[schemas.Provider(id=str(p.pk), name=p.name) for p in providers],
        sign_in_error=oidc.take_error(request),
        password_reset=MailServer.objects.exists(),
    )


@router.get("/session", response=schemas.Session)
def get_session(request: HttpRequest) -> schemas.Session:
    return describe(request, caller(request))


@router.post("/session", response=schemas.Session)
def sign_in(request: HttpRequest, payload: schemas.Credentials) -> schemas.Session:
    require_csrf_token(request)
    user = signing_in.check_credentials(request, payload.username, payload.password)
    return describe(request, signing_in.admit(request, user))


@router.post("/session/code", response=schemas.Session)
def give_code(request: HttpRequest, payload: schemas.Code) -> schemas.Session:
    require_csrf_token(request)
    return describe(request, signing_in.give_code(request, payload.code))


@router.post("/session/provider", response=schemas.Departure)
def leave_for_provider(request: HttpRequest, payload: schemas.ProviderChoice) -> schemas.Departure:
    require_csrf_token(request)
    return schemas.Departure(url=oidc.leave(request, int(payload.id), payload.next or ""))


@router.delete("/session", response=schemas.Session)
def sign_out(request: HttpRequest) -> schemas.Session:
    require_csrf_token(request)
    signing_in.end(request)
    return describe(request, None)


@router.post("/links/request", response={204: None})
def request_link(request: HttpRequest, payload: schemas.LinkRequest) -> None:
    require_csrf_token(request)
    throttle.spend(
        throttle.AttemptLimit(f"reset for {payload.name.casefold()}", 3),
        throttle.AttemptLimit(f"reset from {throttle.address_of(request)}", 20),
    )
    enqueue(send_reset, {"name": seal(payload.name)})


@router.post("/links/inspect", response=schemas.Link)
def inspect_link(request: HttpRequest, payload: schemas.LinkToken) -> schemas.Link:
    user = links.find(payload.token).user
    return schemas.Link(username=user.username if user else None)


@router.post("/links/redeem", response=schemas.Session)
def redeem_link(request: HttpRequest, payload: schemas.LinkRedemption) -> schemas.Session:
    require_csrf_token(request)
    user = links.redeem(payload.token, payload.username, payload.password)
    return describe(request, signing_in.admit(request, user))


def _person(user: User) -> schemas.Person:
    return schemas.Person(
        id=user.pk,
        username=user.username,
        is_admin=user.role == Role.ADMIN,
        is_moderator=user.role == Role.MODERATOR,
        has_password=user.has_usable_password(),
    )
