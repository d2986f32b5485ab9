"""A person's own account and preferences."""

from asgiref.sync import async_to_sync
from django.contrib import auth
from django.db import transaction
from ninja import Router

from chatapp.accounts import people
from chatapp.accounts.models import User
from chatapp.base.errors import UnavailableError
from chatapp.catalog import routing
from chatapp.deletion import accounts
from chatapp.llm.cards import ModelCard
from chatapp.policies.access import effective_policy, require
from chatapp.policies.models import Policy
from chatapp.preferences import changes
from chatapp.web.api import schemas
from chatapp.web.api.auth import SignedIn, session_user
from chatapp.web.api.routes.session import describe
from inference.client import EngineError

router = Router()


@router.get("/preferences", response=schemas.Preferences)
def get_preferences(request: SignedIn) -> schemas.Preferences:
    return _preferences(request.auth)


@router.patch("/preferences", response=schemas.Preferences)
def change_preferences(request: SignedIn, payload: schemas.PreferencesPatch) -> schemas.Preferences:
    is_given = "instructions" in payload.model_fields_set
    instructions = (payload.instructions or "") if is_given else None
    return _preferences(changes.change(request.auth, instructions, payload, payload.expected))


@router.post("/account/password", response=schemas.Session)
def change_password(request: SignedIn, payload: schemas.PasswordChange) -> schemas.Session:
    people.confirm_password(request.auth, payload.current_password)
    in_browser = session_user(request) is not None
    with transaction.atomic():
        people.set_password(request.auth, payload.password)
        if in_browser:
            auth.update_session_auth_hash(request, request.auth)
    return describe(request, request.auth)


@router.post("/account/delete", response={204: None})
def delete_account(request: SignedIn, payload: schemas.PasswordCheck) -> None:
    require(effective_policy(request.auth), "self_deletion")
    accounts.delete_account(request.auth, payload.password)
    request.session.flush()


@router.get("/models", response=schemas.ModelList)
def list_models(request: SignedIn) -> schemas.ModelList:
    return async_to_sync(_models)(effective_policy(request.auth))


def _preferences(user: User) -> schemas.Preferences:
    return schemas.Preferences(instructions=user.instructions, **user.reply_settings)


async def _models(policy: Policy) -> schemas.ModelList:
    try:
        cards = await routing.offered(policy)
    except EngineError as error:
        raise UnavailableError(str(error)) from error
    quick = {card.quick_model for card in cards}
    return schemas.ModelList(items=[_model(card, is_quick=card.id in quick) for card in cards])


def _model(card: ModelCard, *, is_quick: bool) -> schemas.Model:
    sampling = card.traits.default_sampling.model_dump(exclude_none=True) | card.fallback_sampling
    return schemas.Model(
        id=card.id,
        context_length=card.context_length,
        foreign=card.external,
        quick=is_quick,
        think=card.thinks_by_default if card.can_think else None,
        temperature=sampling["temperature"],
        top_p=sampling.get("top_p", 1),
        replaces=card.traits.replaces,
    )
