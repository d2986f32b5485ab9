"""A person's choice to share the replies that they rate."""

from ninja import Router

from chatapp.conversations.values import Value
from chatapp.monitoring.models import Consent
from chatapp.web.api.auth import SignedIn

router = Router()


class Training(Value):
    enabled: bool


@router.get("/account/training", response=Training)
def get_training(request: SignedIn) -> Training:
    return Training(enabled=Consent.objects.filter(user=request.auth).exists())


@router.patch("/account/training", response=Training)
def change_training(request: SignedIn, payload: Training) -> Training:
    if payload.enabled:
        Consent.objects.get_or_create(user=request.auth)
    else:
        Consent.objects.filter(user=request.auth).delete()
    return payload
