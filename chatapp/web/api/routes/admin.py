"""What only an admin can do."""

from django.db import transaction
from ninja import Router

from chatapp.accounts import audit, inviting, links
from chatapp.accounts.differences import difference
from chatapp.accounts.models import Site
from chatapp.web.api import schemas
from chatapp.web.api.auth import SignedIn, require_admin

router = Router()


@router.post("/admin/invitations", response=schemas.Invitation)
def invite(request: SignedIn, payload: schemas.NewInvitation) -> schemas.Invitation:
    require_admin(request)
    origin = links.origin_of(request)
    url = inviting.by_name(request.auth, payload.username, origin, admin=payload.is_admin)
    return schemas.Invitation(url=url)


@router.patch("/admin/site", response=schemas.SiteSettings)
def change_site(request: SignedIn, payload: schemas.SiteSettings) -> schemas.SiteSettings:
    require_admin(request)
    with transaction.atomic():
        change = difference("Public links", Site.current().public_shares, payload.public_shares)
        Site.change(public_shares=payload.public_shares)
        audit.record(request.auth, "site.change", detail=change or "Nothing changed")
    return payload
