"""What only an admin can do."""

from ninja import Router

from chatapp.accounts import links, people
from chatapp.api import schemas
from chatapp.api.auth import SignedIn, require_admin
from chatapp.ops.models import Site

router = Router()


@router.post("/admin/invitations", response=schemas.Invitation)
def invite(request: SignedIn, payload: schemas.NewInvitation) -> schemas.Invitation:
    require_admin(request)
    user = people.ensure(payload.username, admin=payload.is_admin)
    return schemas.Invitation(url=links.create(user, f"{request.scheme}://{request.get_host()}"))


@router.patch("/admin/site", response=schemas.SiteSettings)
def change_site(request: SignedIn, payload: schemas.SiteSettings) -> schemas.SiteSettings:
    require_admin(request)
    Site.change(public_shares=payload.public_shares)
    return payload
