"""A person's second factor, mail address and API keys."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from ninja import Router
from pydantic import BaseModel

from chatapp.accounts import keys, people, totp
from chatapp.accounts.models import ApiKey
from chatapp.base.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from chatapp.conversations.values import Value
from chatapp.web.api import schemas
from chatapp.web.api.auth import SignedIn

MAX_KEYS = 50

router = Router()


class TwoStep(Value):
    enabled: bool
    recovery_codes_left: int


class TwoStepSetup(Value):
    secret: str
    uri: str
    qr: str


class RecoveryCodes(Value):
    recovery_codes: list[str]


class Email(Value):
    email: str


class EmailChange(BaseModel):
    email: schemas.Secret
    password: schemas.Secret


class KeyName(BaseModel):
    name: schemas.Name


class Key(Value):
    id: int
    name: str
    hint: str
    created_at: datetime
    last_used_at: datetime | None


class NewKey(Key):
    key: str


class KeyList(Value):
    items: list[Key]


@router.get("/account/totp", response=TwoStep)
def get_two_step(request: SignedIn) -> TwoStep:
    user = request.auth
    return TwoStep(
        enabled=totp.is_enabled(user), recovery_codes_left=totp.recovery_codes_left(user)
    )


@router.post("/account/totp", response=TwoStepSetup)
def begin_two_step(request: SignedIn, payload: schemas.PasswordCheck) -> TwoStepSetup:
    people.confirm_password(request.auth, payload.password)
    return TwoStepSetup.model_validate(totp.begin(request.auth), from_attributes=True)


@router.post("/account/totp/confirm", response=RecoveryCodes)
def confirm_two_step(request: SignedIn, payload: schemas.Code) -> RecoveryCodes:
    _require_browser(request)
    return RecoveryCodes(recovery_codes=totp.confirm(request.auth, payload.code))


@router.post("/account/totp/recovery-codes", response=RecoveryCodes)
def renew_recovery_codes(request: SignedIn, payload: schemas.PasswordCheck) -> RecoveryCodes:
    people.confirm_password(request.auth, payload.password)
    return RecoveryCodes(recovery_codes=totp.renew_recovery_codes(request.auth))


@router.post("/account/totp/disable", response={204: None})
def disable_two_step(request: SignedIn, payload: schemas.PasswordCheck) -> None:
    people.confirm_password(request.auth, payload.password)
    totp.disable_two_step(request.auth)


@router.get("/account/email", response=Email)
def get_email(request: SignedIn) -> Email:
    return Email(email=request.auth.email)


@router.post("/account/email", response=Email)
def change_email(request: SignedIn, payload: EmailChange) -> Email:
    email = payload.email.strip()
    try:
        if email:
            validate_email(email if len(email) <= 254 else "")
    except ValidationError:
        raise InvalidError("That is not a mail address.") from None
    people.confirm_password(request.auth, payload.password)
    request.auth.email = email
    request.auth.save(update_fields=["email"])
    return Email(email=email)


@router.get("/account/keys", response=KeyList)
def list_keys(request: SignedIn) -> KeyList:
    return KeyList(items=[_present(key) for key in keys.of(request.auth).order_by("-created_at")])


@router.post("/account/keys", response=NewKey)
def create_key(request: SignedIn, payload: KeyName) -> NewKey:
    _require_browser(request)
    if keys.of(request.auth).count() >= MAX_KEYS:
        raise ConflictError(f"You have {MAX_KEYS} keys. Revoke one first.")
    secret = keys.create(request.auth, payload.name)
    return NewKey(key=secret, **dict(_present(ApiKey.objects.get(digest=keys.digest(secret)))))


@router.delete("/account/keys/{key_id}", response={204: None})
def revoke_key(request: SignedIn, key_id: int) -> None:
    key = keys.of(request.auth).filter(pk=key_id).first()
    if key is None:
        raise NotFoundError("There is nothing with this id.")
    keys.revoke(key)


def _present(key: ApiKey) -> Key:
    return Key.model_validate(key, from_attributes=True)


def _require_browser(request: SignedIn) -> None:
    """A key that could make keys would escape its own limits, and outlive its revocation."""
    if request.auth.key_id is not None:
        raise ForbiddenError("An API key cannot do this. Sign in and use Settings.")
