"""What only an admin can do."""

from django.db import transaction
from ninja import Router

from chatapp.accounts import links, people
from chatapp.api import schemas
from chatapp.api.auth import SignedIn, require_admin
from chatapp.ops.models import Site
from chatapp.panel import audit

router = Router()


@router.post("/admin/invitations", response=schemas.Invitation)
def invite(request: SignedIn, payload: schemas.NewInvitation) -> schemas.Invitation:
    require_admin(request)
    with transaction.atomic():
        user = people.ensure(payload.username, admin=payload.is_admin)
        audit.record(request.auth, "user.link", user, f"Role: {user.role}")
        return schemas.Invitation(url=links.create(user, links.origin_of(request)))


@router.patch("/admin/site", response=schemas.SiteSettings)
def change_site(request: SignedIn, payload: schemas.SiteSettings) -> schemas.SiteSettings:
    require_admin(request)
    with transaction.atomic():
        Site.change(public_shares=payload.public_shares)
        audit.record(request.auth, "site.change", detail=f"Public shares: {payload.public_shares}")
    return payload
