"""Signing in and out. These are the routes that need no sign-in."""

from django.contrib import auth
from django.http import HttpRequest
from django.middleware.csrf import get_token
from ninja import Router

from chatapp import live
from chatapp.accounts import links, people
from chatapp.accounts.jobs import sweep
from chatapp.accounts.models import User
from chatapp.api import schemas
from chatapp.api.auth import caller, require_csrf_token, session_user
from chatapp.errors import InvalidError
from chatapp.jobs.registry import enqueue
from chatapp.ops.models import Site
from chatapp.policies.access import winner
from chatapp.policies.models import Policy

router = Router(auth=None)


def describe(request: HttpRequest, user: User | None) -> schemas.Session:
    policy = winner(user) if user else Policy()
    return schemas.Session(
        user=user
        and schemas.Person(id=user.pk, username=user.username, is_admin=user.is_superuser),
        csrf_token=get_token(request),
        needs_setup=people.needs_setup(),
        public_shares=Site.current().public_shares,
        features=schemas.Features.model_validate(policy, from_attributes=True),
        retention_days=policy.retention_days,
    )


@router.get("/session", response=schemas.Session)
def get_session(request: HttpRequest) -> schemas.Session:
    return describe(request, caller(request))


@router.post("/session", response=schemas.Session)
def sign_in(request: HttpRequest, payload: schemas.Credentials) -> schemas.Session:
    require_csrf_token(request)
    known = people.find(payload.username)
    username = known.username if known else payload.username
    user = auth.authenticate(request, username=username, password=payload.password)
    if user is None:
        raise InvalidError("The name or the password is wrong.")
    return _begin(request, user)


@router.delete("/session", response=schemas.Session)
def sign_out(request: HttpRequest) -> schemas.Session:
    require_csrf_token(request)
    user = session_user(request)
    auth.logout(request)
    if user:
        live.publish(user.pk, live.Hint("session"))
    return describe(request, None)


@router.post("/links/inspect", response=schemas.Link)
def inspect_link(request: HttpRequest, payload: schemas.LinkToken) -> schemas.Link:
    user = links.find(payload.token).user
    return schemas.Link(username=user.username if user else None)


@router.post("/links/redeem", response=schemas.Session)
def redeem_link(request: HttpRequest, payload: schemas.LinkRedemption) -> schemas.Session:
    require_csrf_token(request)
    return _begin(request, links.redeem(payload.token, payload.username, payload.password))


def _begin(request: HttpRequest, user: User) -> schemas.Session:
    previous = session_user(request)
    auth.login(request, user)
    if previous:
        live.publish(previous.pk, live.Hint("session"))
    enqueue(sweep, key="all")
    return describe(request, user)
