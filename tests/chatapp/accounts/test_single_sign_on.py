import httpx
import pytest
from django.contrib.auth.models import Group

from chatapp.accounts import people, suspension
from chatapp.accounts.models import Authenticator, Provider, Role, User
from chatapp.panel.models import AuditEvent
from tests.chatapp.browsers import Browser, audited, browser_of
from tests.support.oidc_provider import CLIENT_ID, CLIENT_SECRET, OidcProvider, new_key

ADD = "/admin/accounts/provider/add/"


def form_for(issuer):
    form = {"name": "Staff login", "enabled": "on", "issuer": issuer, "creates_accounts": "on"}
    form |= {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    form |= {"scopes": "profile email", "groups_claim": "realm.groups"}
    return form | {"mappings-TOTAL_FORMS": 0, "mappings-INITIAL_FORMS": 0}


@pytest.fixture
def provider(root):
    """One that root has just added in the panel, and at which ada is signed in."""
    with OidcProvider() as running:
        mappings = {
            "mappings-TOTAL_FORMS": 2,
            "mappings-0-claim": "eng",
            "mappings-0-group": Group.objects.create(name="Engineers").pk,
            "mappings-1-claim": "it",
            "mappings-1-role": "admin",
        }
        assert root.post(ADD, form_for(f"{running.issuer}/") | mappings).status_code == 302
        running.claims = {"sub": "1", "preferred_username": "ada"}
        yield running


def way_back(browser, **options):
    [button] = browser.get("/api/session").json()["providers"]
    url = browser.call("session/provider", id=button["id"], **options)["url"]
    return httpx.get(url, trust_env=False).headers["Location"]


def sign_on():
    browser = Browser()
    browser.get(way_back(browser))
    return browser.get("/api/session").json()


def refusal():
    session = sign_on()
    assert session["user"] is None
    return session["sign_in_error"]


def test_a_first_sign_in_makes_an_account_that_a_new_name_does_not_lose(provider):
    provider.userinfo = {"email": "ada@example.com", "email_verified": True}
    browser = Browser()
    assert browser.get(way_back(browser, next="admin/")).url == "/?next=admin%2F"
    assert (browser.name, people.find("ada").email) == ("ada", "ada@example.com")
    provider.claims["preferred_username"] = "lovelace"
    assert sign_on()["user"]["username"] == "ada"


def test_mapped_groups_and_roles_follow_the_provider_and_others_stay(provider):
    provider.userinfo = {"realm": {"groups": ["eng", "it", "unmapped"]}}
    assert sign_on()["user"]["is_admin"]
    ada = people.find("ada")
    assert [group.name for group in ada.groups.all()] == ["Engineers"]
    ada.groups.add(Group.objects.create(name="By hand"))
    provider.userinfo = {}
    assert not sign_on()["user"]["is_admin"]
    assert [group.name for group in ada.groups.all()] == ["By hand"]
    User.objects.filter(pk=ada.pk).update(is_staff=True)
    assert sign_on()["user"]["is_moderator"]


def test_a_name_opens_an_existing_account_only_if_allowed_and_never_an_admins(provider):
    ada = browser_of("Ada").user
    assert "not joined" in refusal()
    Provider.objects.update(joins_by_name=True)
    assert sign_on()["user"]["id"] == ada.pk
    for name in ("ada", "root"):
        provider.claims = {"sub": "2", "preferred_username": name}
        assert "not joined" in refusal()
    assert people.find("root").role == Role.ADMIN


@pytest.mark.parametrize(
    "claim", [{"aud": "other"}, {"iss": "other"}, {"exp": 1}, {"nonce": "other"}, {"sub": 5}]
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(provider, claim):
    provider.claims |= claim
    assert "Staff login" in refusal()


def test_a_token_with_another_signature_is_refused(provider):
    provider.key = new_key()
    assert "Signature" in refusal()


def test_the_way_back_works_only_in_the_browser_that_left(provider):
    other = Browser()
    way_back(other)
    assert other.get(way_back(Browser())).url == "/?sign_in_error=1"
    assert other.name is None


def test_the_admins_rules_and_the_second_step_still_apply(provider):
    Provider.objects.update(required_group="staff")
    assert "no group" in refusal()
    Provider.objects.update(required_group="", creates_accounts=False)
    assert "no account" in refusal()
    Provider.objects.update(creates_accounts=True)
    ada = User.objects.get(pk=sign_on()["user"]["id"])
    Authenticator.objects.create(user=ada, confirmed=True)
    session = sign_on()
    assert (session["user"], session["second_factor"]) == (None, True)
    suspension.suspend(ada)
    assert "suspended" in refusal()


def test_the_panel_checks_the_issuer_and_keeps_the_secret_unseen(root, provider):
    assert "answered 404" in root.post(ADD, form_for(f"{provider.issuer}/typo")).text
    page = f"/admin/accounts/provider/{Provider.objects.get().pk}/change/"
    assert root.post(page, form_for(provider.issuer) | {"client_secret": ""}).status_code == 302
    assert sign_on()["user"]
    assert ("root", "provider.change", "Staff login") in audited()
    stored = [*Provider.objects.values(), *AuditEvent.objects.values()]
    assert CLIENT_SECRET not in root.get(page).text + str(stored)
