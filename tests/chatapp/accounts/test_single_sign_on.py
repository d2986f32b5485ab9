import pytest
from django.contrib.auth.models import Group
from joserfc.jwk import ECKey, OctKey

from chatapp.accounts import people
from chatapp.accounts.models import (
    AuditEvent,
    Authenticator,
    JoinRequest,
    Provider,
    Role,
    SignInLink,
    User,
)
from chatapp.accounts.sealing import seal
from chatapp.monitoring.models import Alert
from chatapp.sso import profiles
from chatapp.turns import suspension
from tests.chatapp.browsers import Browser, audited, browser_of
from tests.support.app import PASSWORD
from tests.support.engines import free_port
from tests.support.oidc_provider import CLIENT_ID, CLIENT_SECRET, FaultyProvider, OidcProvider
from tests.support.panel import details

ADD = "/admin/accounts/provider/add/"


def form_for(issuer):
    form = {"name": "Staff login", "enabled": "on", "issuer": issuer, "creates_accounts": "on"}
    form |= {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    form |= {"scopes": "profile email", "groups_claim": "realm.groups", "admits_anyone": "on"}
    return form | {"mappings-TOTAL_FORMS": 0, "mappings-INITIAL_FORMS": 0}


@pytest.fixture(scope="module")
def running():
    with OidcProvider() as running:
        yield running


@pytest.fixture
def provider(root, running):
    """One that root has just added in the panel, and at which ada is signed in."""
    mappings = {
        "mappings-TOTAL_FORMS": 2,
        "mappings-0-claim": "eng",
        "mappings-0-group": Group.objects.create(name="Engineers").pk,
        "mappings-1-claim": "it",
        "mappings-1-role": "admin",
    }
    assert root.post(ADD, form_for(f"{running.issuer}/") | mappings).status_code == 302
    running.claims, running.userinfo = {"sub": "1", "preferred_username": "ada"}, {}
    return running


@pytest.fixture
def faulty(root):
    with FaultyProvider() as running:
        assert root.post(ADD, form_for(running.issuer)).status_code == 302
        yield running


def way_out(browser, **options):
    [button] = browser.get("/api/session").json()["providers"]
    return browser.call("session/provider", id=button["id"], **options)["url"]


def session_after(browser, way_back):
    browser.get(way_back)
    return browser.get("/api/session").json()


def sign_on(provider):
    browser = Browser()
    return session_after(browser, provider.visit(way_out(browser)))


def refusal(provider):
    session = sign_on(provider)
    assert session["user"] is None
    return session["sign_in_error"]


def test_a_first_sign_in_makes_an_account_that_a_new_name_does_not_lose(provider):
    provider.userinfo = {"email": "ada@example.com", "email_verified": True}
    browser = Browser()
    assert browser.get(provider.visit(way_out(browser, next="admin/"))).url == "/?next=admin%2F"
    assert (browser.name, people.find("ada").email) == ("ada", "ada@example.com")
    provider.claims["preferred_username"] = "lovelace"
    assert sign_on(provider)["user"]["username"] == "ada"


def test_mapped_groups_and_roles_follow_the_provider_and_others_stay(provider):
    provider.userinfo = {"realm": {"groups": ["eng", "it", "unmapped"]}}
    assert sign_on(provider)["user"]["is_admin"]
    ada = people.find("ada")
    assert [group.name for group in ada.groups.all()] == ["Engineers"]
    ada.groups.add(Group.objects.create(name="By hand"))
    provider.userinfo = {"realm": {"groups": []}}
    assert not sign_on(provider)["user"]["is_admin"]
    assert [group.name for group in ada.groups.all()] == ["By hand"]
    User.objects.filter(pk=ada.pk).update(is_staff=True)
    assert sign_on(provider)["user"]["is_moderator"]


def test_a_name_opens_an_existing_account_only_if_allowed_and_never_an_admins(provider):
    ada = browser_of("Ada").user
    assert "not joined" in refusal(provider)
    Provider.objects.update(joins_by_name=True)
    assert sign_on(provider)["user"]["id"] == ada.pk
    for name in ("ada", "root"):
        provider.claims = {"sub": "2", "preferred_username": name}
        assert "not joined" in refusal(provider)
    assert people.find("root").role == Role.ADMIN


@pytest.mark.parametrize(
    ("client_auth", "secret"), [("client_secret_post", CLIENT_SECRET), ("none", "")]
)
def test_the_secret_is_sent_as_the_provider_takes_it_or_not_at_all(root, client_auth, secret):
    with OidcProvider(client_auth) as provider:
        root.post(ADD, form_for(provider.issuer) | {"client_secret": secret})
        provider.claims = {"sub": "ada"}
        assert sign_on(provider)["user"]["username"] == "ada"


def test_what_the_provider_refuses_is_told_with_its_cause(provider):
    def error(change=str, **options):
        browser = Browser()
        way_back = provider.visit(way_out(browser), **options)
        return session_after(browser, change(way_back))["sign_in_error"]

    assert error(consents=False) == "Staff login did not sign you in (access_denied)."
    assert "did not come from Staff login" in error(lambda url: url.replace("iss=", "iss=x"))
    assert "400 with invalid_grant" in error(lambda url: url.replace("code=", "code=x"))
    Provider.objects.update(client_secret=seal("outdated"))
    assert error() == f"{provider.issuer}/token answered 401 with invalid_client."


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"aud": "other"}, "'aud'"),
        ({"iss": "other"}, "'iss'"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "'exp'"),
        ({"sub": 5}, "'sub'"),
        ({"sub": None}, "'sub'"),
        ({"nonce": "other"}, "for another sign-in"),
        ({"nonce": None}, "for another sign-in"),
    ],
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(faulty, claim, cause):
    faulty.claims |= claim
    message = refusal(faulty)
    assert "Staff login" in message
    assert cause in message


def test_a_token_with_another_signature_is_refused(faulty):
    faulty.key = ECKey.generate_key()
    assert "Signature" in refusal(faulty)


def test_a_token_signed_with_a_published_secret_is_refused(faulty):
    faulty.key, faulty.algorithm = OctKey.generate_key(), "HS256"
    faulty.answers["jwks_uri"] = {"keys": [faulty.key.as_dict()]}
    faulty.answers["openid-configuration"]["id_token_signing_alg_values_supported"] = ["HS256"]
    assert "algorithm" in refusal(faulty)


@pytest.mark.parametrize(
    ("endpoint", "answer", "cause"),
    [
        ("token_endpoint", {"access_token": "opaque"}, "no ID token"),
        ("token_endpoint", {"id_token": 5}, "is not valid"),
        ("jwks_uri", {}, "is not valid"),
        ("userinfo_endpoint", "words", "200 with no JSON object"),
    ],
)
def test_a_malformed_answer_is_refused(faulty, endpoint, answer, cause):
    faulty.answers[endpoint] = answer
    assert cause in refusal(faulty)


def test_an_endpoint_that_is_down_is_named(faulty):
    down = f"http://127.0.0.1:{free_port()}/token"
    faulty.answers["openid-configuration"]["token_endpoint"] = down
    assert f"{down} cannot be reached" in refusal(faulty)


def test_user_info_about_someone_else_is_ignored(faulty):
    faulty.answers["userinfo_endpoint"] = {"sub": "2", "preferred_username": "eve"}
    assert sign_on(faulty)["user"]["username"] == "1"


def test_the_way_back_works_only_in_the_browser_that_left(provider):
    other = Browser()
    way_out(other)
    assert other.get(provider.visit(way_out(Browser()))).url == "/?sign_in_error=1"
    assert other.name is None


def test_the_admins_rules_and_the_second_step_still_apply(provider):
    Provider.objects.update(required_group="staff")
    provider.userinfo = {"realm": {"groups": ["other"]}}
    assert "no group" in refusal(provider)
    Provider.objects.update(required_group="", creates_accounts=False)
    assert "no account" in refusal(provider)
    Provider.objects.update(creates_accounts=True)
    ada = User.objects.get(pk=sign_on(provider)["user"]["id"])
    Authenticator.objects.create(user=ada, confirmed=True)
    session = sign_on(provider)
    assert (session["user"], session["second_factor"]) == (None, True)
    suspension.suspend(ada)
    assert "suspended" in refusal(provider)


def test_the_panel_checks_the_issuer_and_keeps_the_secret_unseen(root, provider):
    assert "answered 404" in root.post(ADD, form_for(f"{provider.issuer}/typo")).text
    page = f"/admin/accounts/provider/{Provider.objects.get().pk}/change/"
    assert root.post(page, form_for(provider.issuer) | {"client_secret": ""}).status_code == 302
    assert sign_on(provider)["user"]
    assert ("root", "provider.change", "Staff login") in audited()
    stored = [*Provider.objects.values(), *AuditEvent.objects.values()]
    assert CLIENT_SECRET not in root.get(page).text + str(stored)


VERIFIED = {"email": "Lovelace@Example.com", "email_verified": True}


def invite(root, role="member"):
    form = {"username": "countess", "email": "lovelace@example.com", "role": role}
    root.post("/admin/invite/", form)
    return people.find("countess")


def open_alerts():
    return " ".join(Alert.objects.filter(ended_at=None).values_list("text", flat=True))


@pytest.mark.parametrize(
    "claims",
    [VERIFIED, {"email": "lovelace@example.com"}, {"preferred_username": "LOVELACE@example.com"}],
)
def test_a_suspended_person_gets_no_second_account(root, provider, claims):
    suspension.suspend(invite(root))
    provider.claims |= claims
    assert "suspended" in refusal(provider)
    assert User.objects.count() == 2


def test_an_invited_person_is_joined_by_the_address_that_the_admin_gave(root, provider):
    Provider.objects.update(admits_anyone=False)
    countess = invite(root)
    browser_of("countess").call("account/email", email="other@example.com", password=PASSWORD)
    browser_of("eve").call("account/email", email="lovelace@example.com", password=PASSWORD)
    provider.claims |= VERIFIED | {"email_verified": False}
    assert "ask an admin" in refusal(provider)
    provider.claims |= VERIFIED
    assert sign_on(provider)["user"]["id"] == countess.pk
    provider.claims["sub"] = "whoever inherits the address"
    assert "ask an admin" in refusal(provider)


def test_a_withdrawn_invitation_lets_nobody_in(root, provider):
    Provider.objects.update(admits_anyone=False)
    invite(root)
    SignInLink.objects.all().delete()
    provider.claims |= VERIFIED
    assert "ask an admin" in refusal(provider)


@pytest.mark.parametrize("role", [Role.MEMBER, Role.ADMIN])
def test_a_typed_address_or_an_admins_is_joined_only_by_signing_in_to_both(provider, role):
    vouched = "lovelace@example.com" if role == Role.ADMIN else ""
    owner = browser_of("countess", role, email="lovelace@example.com", verified_email=vouched).user
    provider.claims |= VERIFIED
    for name in ("root", "countess"):
        browser = Browser()
        browser.get(provider.visit(way_out(browser)))
        assert "name and password now" in browser.get("/api/session").json()["sign_in_error"]
        browser.sign_in(name)
    assert (sign_on(provider)["user"]["id"], User.objects.count()) == (owner.pk, 2)


def test_an_admin_joins_one_account_and_parts_it_again(root, provider):
    countess = invite(root, "admin")
    provider.claims |= VERIFIED
    assert "ask an admin to join" in refusal(provider)
    page = f"/admin/accounts/user/{countess.pk}"
    assert "ada, Lovelace@Example.com (verified)" in root.get(f"{page}/join/").text
    root.post(f"{page}/join/", {"chosen": JoinRequest.objects.get().pk})
    assert sign_on(provider)["user"]["id"] == countess.pk
    assert ("root", "user.join", "countess") in audited()
    root.post(f"{page}/unjoin/", {"chosen": countess.identities.get().pk})
    assert "ask an admin to join" in refusal(provider)


def test_nobody_new_gets_in_until_the_admin_says_who(root, provider):
    page = f"/admin/accounts/provider/{Provider.objects.get().pk}/change/"
    shut = form_for(provider.issuer) | {"admits_anyone": "", "joins_by_name": "on"}
    assert "Nobody new gets in through" in root.post(page, shut, follow=True).text
    provider.claims |= VERIFIED
    assert "no account" in refusal(provider)
    assert "turned away" in open_alerts()
    assert "is not a domain" in root.post(page, shut | {"domains": "me@example.com"}).text
    root.post(page, shut | {"domains": "example.org, @EXAMPLE.com"})
    assert not open_alerts()
    for outsider in (
        {"email": "a@notexample.com"},
        {"email": "a@example.com.example.net"},
        {"email_verified": False},
    ):
        provider.claims |= VERIFIED | outsider
        assert "no account" in refusal(provider)
    browser_of("kim")
    provider.claims["preferred_username"] = "kim"
    assert "not joined" in refusal(provider)
    provider.claims |= VERIFIED | {"preferred_username": "ada"}
    assert sign_on(provider)["user"]["username"] == "ada"


def test_a_private_google_account_with_a_work_address_is_not_of_that_domain():
    google = Provider(issuer="https://accounts.google.com")
    assert profiles.read(google, VERIFIED).domain == ""
    assert profiles.read(google, VERIFIED | {"hd": "example.com"}).domain == "example.com"


def kept_elsewhere(claim):
    sources = {"src1": {"endpoint": "http://localhost/claims"}}
    return {"_claim_names": {claim: "src1"}, "_claim_sources": sources}


@pytest.mark.parametrize("mark", [kept_elsewhere("groups"), {"hasgroups": True}])
def test_with_too_many_groups_to_list_nothing_is_taken_away_and_the_admin_is_told(provider, mark):
    provider.userinfo = {"realm": {"groups": ["eng", "it"]}}
    sign_on(provider)
    assert "Role: member → admin; Groups: added Engineers" in details("user.change")[0]
    provider.userinfo = mark
    assert sign_on(provider)["user"]["is_admin"]
    assert people.find("ada").groups.count() == 1
    assert "left as they are" in open_alerts()
    assert ("single sign-on", "user.groups_missing", "ada") in audited()
    Provider.objects.update(required_group="eng")
    assert "did not say which groups" in refusal(provider)
    assert "are refused" in open_alerts()


def test_leaving_the_last_group_ends_its_role_though_the_provider_then_omits_the_claim(provider):
    assert sign_on(provider)["user"]
    assert not open_alerts()
    provider.userinfo = {"realm": {"groups": ["eng", "it"]}}
    assert sign_on(provider)["user"]["is_admin"]
    provider.userinfo = kept_elsewhere("address")
    assert not sign_on(provider)["user"]["is_admin"]
    assert not people.find("ada").groups.exists()
    assert "someone lost the groups or role" in open_alerts()
    Provider.objects.update(required_group="eng")
    assert "in no group" in refusal(provider)


def test_the_log_has_each_mapping_that_was_added_changed_or_removed(root, provider):
    added = "Group mapping added (Group at the provider: none → it, Role: none → admin)"
    assert added in details("provider.add")[0]
    stored = Provider.objects.get()
    eng, it = stored.mappings.order_by("pk")
    form = form_for(provider.issuer) | {"client_secret": ""}
    form |= {"mappings-TOTAL_FORMS": 2, "mappings-INITIAL_FORMS": 2}
    form |= {"mappings-0-id": eng.pk, "mappings-0-claim": "eng", "mappings-0-DELETE": "on"}
    form |= {"mappings-1-id": it.pk, "mappings-1-claim": "it", "mappings-1-role": "moderator"}
    root.post(f"/admin/accounts/provider/{stored.pk}/change/", form)
    assert details("provider.change") == [
        (
            "Group mapping removed (Group at the provider: eng, Group: Engineers); "
            "Group mapping it (Role: admin → moderator)"
        )
    ]
