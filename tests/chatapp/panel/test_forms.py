"""Forms as a browser sends them: with all that the last page put into them."""

import html
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone
from lxml.html import fromstring

from chatapp.accounts import people
from chatapp.accounts.models import (
    ApiKey,
    AuditEvent,
    MailServer,
    Provider,
    Receipt,
    Role,
    SignInLink,
)
from chatapp.accounts.sealing import seal, unseal
from chatapp.catalog.models import Entry
from chatapp.monitoring.models import Watch
from chatapp.policies.models import Policy
from chatapp.tools.models import McpServer
from tests.chatapp.browsers import audited, browser_of
from tests.support.app import ChatEngine
from tests.support.oidc_provider import OidcProvider
from tests.support.panel import details

SECRET = "https://hooks.example.com/t0ps3cret"
MAIL = {"host": "mail.example.com", "sender": "hearth@example.com"}


class Page:
    def __init__(self, browser, path):
        self.browser, self.path = browser, f"/admin/{path}"
        self.show(browser.get(self.path))

    def show(self, response):
        self.response, self.text, self.fields = response, html.unescape(response.text), {}
        if response.status_code == 200:
            for form in fromstring(response.text).xpath("//*[@id='content']//form")[:1]:
                for name, value in form.form_values():
                    self.fields.setdefault(name, []).append(value)

    def save(self, **typed):
        """Whether it was taken."""
        self.show(self.browser.post(self.path, self.fields | typed))
        return self.response.status_code == 302


@pytest.fixture(scope="module")
def servers():
    with OidcProvider() as provider, ChatEngine() as engine:
        yield provider, engine


def forms_with_secrets(provider, engine):
    """The path, the secret's field, good values, a mistake in one, and where the secret goes."""
    sign_on = {"name": "Staff", "issuer": provider.issuer, "client_id": "hearth"}
    foreign = {"name": "far", "url": engine.url, "source": engine.model}
    hosted = {"name": "near", "source": "some/model", "context_limit": ""}
    mcp = {"name": "wiki", "address": provider.issuer, "enabled": ""}
    far, near = (Entry.objects.filter(name=name) for name in ("far", "near"))
    return [
        ("accounts/provider/add/", "client_secret", sign_on, "client_id", Provider.objects, ""),
        ("mail/", "password", MAIL, "host", MailServer.objects, ""),
        ("models/add-external/", "secret", foreign, "source", far, "sealed_"),
        ("models/add/", "secret", hosted, "source", near, "sealed_"),
        ("tools/mcpserver/add/", "token", mcp, "name", McpServer.objects, ""),
        (
            "alerts/settings/",
            "webhook",
            {"disk_percent": 80},
            "disk_percent",
            Watch.objects,
            "sealed_",
        ),
    ]


def test_a_typed_secret_outlasts_mistakes_in_other_fields_and_is_never_shown(root, servers):
    for path, field, good, mistaken, rows, prefix in forms_with_secrets(*servers):
        page = Page(root, path)
        assert not page.save(**good | {mistaken: "", field: SECRET}), path
        assert not page.save(**good | {mistaken: ""}), path
        assert "t0ps3cret" not in page.text, path
        assert page.save(**good), path
        assert unseal(getattr(rows.get(), prefix + field)) == SECRET, path
    assert len(audited()) == 6
    assert "t0ps3cret" not in str(list(AuditEvent.objects.values()))
    assert "password" not in Page(root, "mail/").fields


def test_a_kept_secret_can_be_cleared_and_is_asked_for_again_if_partly_changed(root):
    page = Page(root, "mail/")
    page.save(password=SECRET)
    [kept] = page.fields["password"]
    stored_elsewhere = kept.partition(":")[0] + ":" + seal(SECRET)
    for changed in (kept[:-5], f"{kept}x", f"x{kept}", f"{kept}é", stored_elsewhere):
        assert not page.save(**MAIL, password=changed)
        assert "Type all of it again" in page.text
    assert page.save(password="")
    assert MailServer.objects.get().password == ""


def test_a_stale_save_says_what_changed_and_keeps_what_was_typed(root):
    kim, ada = browser_of("kim", Role.ADMIN), browser_of("ada").user
    mine, theirs = (Page(admin, f"accounts/user/{ada.pk}/change/") for admin in (root, kim))
    assert theirs.save(role="moderator", groups=Group.objects.create(name="Legal").pk)
    assert not mine.save(email="ada@example.com")
    assert "It now has Role: moderator; Groups: Legal." in mine.text
    assert people.find("ada").role == Role.MODERATOR
    assert mine.save()
    assert people.find("ada").email == "ada@example.com"


def test_a_save_that_overwrites_nothing_unseen_is_taken(root):
    ada, policy = browser_of("ada").user, Policy.objects.create(name="Lab")
    group = Group.objects.create(name="Legal")
    for path, good, mistake in [
        (f"accounts/user/{ada.pk}/change/", {"role": "moderator"}, {"email": "nobody"}),
        (f"auth/group/{group.pk}/change/", {"name": "Law"}, {"name": ""}),
        (f"policies/policy/{policy.pk}/change/", {"preset": "strict"}, {"name": ""}),
        ("alerts/settings/", {"disk_percent": 70}, {"disk_percent": ""}),
        ("mail/", MAIL, {"sender": "nobody"}),
    ]:
        page = Page(root, path)
        sent = page.fields | good
        assert not page.save(**good | mistake), path
        assert page.fields["seen"] == sent["seen"], path
        unmarked = {name: value for name, value in sent.items() if name != "seen"}
        for fields in (sent, sent, unmarked):
            assert root.post(page.path, fields).status_code == 302, path


def test_a_stale_save_is_noticed_in_inlines_and_on_pages_of_our_own(root):
    provider = Provider.objects.create(name="Staff", issuer="https://a.example", client_id="a")
    provider.mappings.create(claim="it", role="admin")
    page = Page(root, f"accounts/provider/{provider.pk}/change/")
    provider.mappings.update(role="moderator")
    assert not page.save()
    assert "Role: moderator" in page.text
    assert page.save()
    for path, theirs, mine in [
        ("alerts/settings/", {"disk_percent": 70}, {}),
        ("mail/", MAIL, {"host": ""}),
    ]:
        page = Page(root, path)
        assert Page(root, path).save(**theirs)
        assert not page.save(**mine)
        assert "Nothing was saved" in page.text
    assert (Watch.current().disk_percent, MailServer.objects.count()) == (70, 1)


@pytest.mark.parametrize(
    ("path", "typed", "made"),
    [
        ("invite/", {"username": "ada"}, SignInLink),
        ("accounts/user/{me}/new_link/", {}, SignInLink),
        ("accounts/apikey/add/", {"name": "Script"}, ApiKey),
        ("dashboard/metrics/", {}, Watch),
    ],
)
def test_a_secret_is_made_once_however_often_its_form_is_sent(root, path, typed, made):
    page = Page(root, path.format(me=root.user.pk))

    def send():
        return root.post(page.path, page.fields | typed).context["secret"]

    secret, rows = send(), list(made.objects.values())
    assert send() == secret
    assert secret[-20:] not in str(list(Receipt.objects.values()))
    Receipt.objects.update(at=timezone.now() - timedelta(hours=1))
    assert send() == ""
    assert (list(made.objects.values()), len(audited())) == (rows, 1)


def test_a_stale_save_does_not_bring_back_a_mapping_that_was_removed(root):
    provider = Provider.objects.create(name="Staff", issuer="https://a.example", client_id="a")
    provider.mappings.create(claim="it", role="admin")
    page = Page(root, f"accounts/provider/{provider.pk}/change/")
    provider.mappings.all().delete()
    assert not page.save()
    assert "It now has Group mappings: none." in page.text
    assert not page.save()
    assert "start from the new version" in page.text
    assert not provider.mappings.exists()


def test_a_policys_page_and_its_trial_do_not_overwrite_each_other(root):
    policy = Policy.objects.create(name="Lab", tools="calculator\nown_*")
    trial, page = (Page(root, f"policies/policy/{policy.pk}/{end}/") for end in ("try", "change"))
    assert page.save(preset="strict", tools=["*"])
    assert not trial.save(save="1", text="A private matter", **{"overrides-hate-action": "flag"})
    assert "It now has Preset: strict." in trial.text
    assert trial.save(save="1")
    assert details("policy.change") == [
        "Preset: workplace → strict; Tools: added * and removed calculator",
        "Preset: strict → workplace; Categories (hate action: none → flag)",
    ]


def test_a_repeated_action_is_done_and_logged_once_without_an_error(root):
    ada = browser_of("ada").user
    for _ in range(2):
        assert root.post(f"/admin/accounts/user/{ada.pk}/suspend/").status_code == 302
    assert details("user.suspend") == ["Account: active → suspended"]
