import re
from dataclasses import replace

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group
from django.urls import reverse
from django.utils.html import escape

from chatapp.accounts import audit, keys, links
from chatapp.accounts.models import Provider, Role
from chatapp.conversations.models import Conversation
from chatapp.web.panel.pages import ModelAdmin
from tests.chatapp.browsers import Browser, browser_of, run_jobs
from tests.support.app import App, ChatEngine

QUEUE = "/admin/policies/case/"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def engine():
    with ChatEngine() as running:
        yield running


@pytest.fixture
def addresses(transactional_db, root, engine, settings):
    """Every page that takes no id, and every page of each model's first row."""
    settings.CONFIG = replace(settings.CONFIG, engine_url=engine.url)
    ada = browser_of("ada").user
    ada.groups.add(Group.objects.create(name=MARKUP))
    Conversation.objects.create(owner=ada, title="A private matter")
    Provider.objects.create(name=MARKUP)
    keys.create(ada, MARKUP)
    links.create(ada, "")
    audit.record(ada, "test", MARKUP, MARKUP)
    run_jobs()

    reverse("admin:index")  # loads the pages
    found = [reverse(f"admin:{p.name}") for p in admin.site.pages if not p.pattern.converters]
    for model, pages in admin.site._registry.items():
        assert isinstance(pages, ModelAdmin), f"{model} would not be audited"
        row = model.objects.order_by("pk").last()
        for pattern in pages.urls:
            takes_id = pattern.pattern.regex.groups
            if pattern.name and (row or not takes_id):
                found.append(reverse(f"admin:{pattern.name}", args=[row.pk] if takes_id else []))
    assert len(found) > 40
    return found


def test_every_page_opens_for_an_admin_without_chat_text_or_live_markup(root, addresses):
    for address in addresses:
        response = root.get(address)
        # An action that does not apply, such as adding to the audit log, is refused.
        must_open = re.fullmatch(r"/admin/\w+/(\w+/(\d+/change/)?)?", address)
        assert response.status_code in ((200, 302) if must_open else (200, 302, 403, 405)), address
        if response.get("Content-Type", "").startswith("text/html"):
            assert "private matter" not in response.text, address
            assert MARKUP not in response.text, address
            assert not re.search(r"<script(?![^>]*(src=|application/json))", response.text), address
            assert "default-src 'none'" in response["Content-Security-Policy"]


def test_a_moderator_gets_only_the_queue_and_others_nothing(addresses):
    moderator, member, nobody = browser_of("mod", Role.MODERATOR), browser_of("eve"), Browser()
    for address in addresses:
        assert nobody.get(address).url.startswith("/?next=admin%2F"), address
        assert member.get(address).status_code == 403, address
        if not address.startswith(QUEUE):
            assert moderator.get(address).status_code == 403, address
    queue = moderator.get("/admin/", follow=True)
    assert (queue.status_code, queue.request["PATH_INFO"]) == (200, QUEUE)
    sidebar = queue.context["sidebar_navigation"]
    assert [item["link"] for section in sidebar for item in section["items"]] == [QUEUE]


def test_deleting_one_or_a_selection_first_names_what_goes(root):
    group = Group.objects.create(name=MARKUP)
    selection = {"action": "delete_selected", "_selected_action": group.pk}
    for asked in (
        root.get(f"/admin/auth/group/{group.pk}/delete/"),
        root.post("/admin/auth/group/", selection),
    ):
        assert f"Delete {escape(MARKUP)}?" in asked.text
        assert "The members stay" in asked.text
    assert Group.objects.exists()


def test_a_list_is_filtered_only_by_what_it_offers(root):
    for offered in ("accounts/user/?role=admin&groups__id__exact=1", "panel/auditevent/?action=x"):
        assert root.get(f"/admin/{offered}").status_code == 200
    assert root.get("/admin/plans/usageevent/?at__gte=2026-01-01T00:00Z").status_code == 200
    for hidden in ("jobs/job/?error__contains=a", "accounts/user/?instructions__gte=a"):
        assert root.get(f"/admin/{hidden}").status_code == 400


def test_the_panel_has_its_files_and_stays_under_a_base_path(tmp_path, engine):
    with App(tmp_path, engine_url=engine.url, base_path="/chat", classifier=False) as app:
        assert app.client().get("admin/").headers["Location"] == "/chat/?next=admin%2F"
        kim = app.create_person("kim", admin=True)
        page = kim.get("admin/invite/").text
        addresses = set(re.findall(r'(?:src|href|action)="([^"#]+)"', page))
        assert [address for address in addresses if not address.startswith("/chat/")] == []
        files = [address for address in addresses if "/static/" in address]
        assert len(files) > 10
        assert {kim.get(app.origin + file).status_code for file in files} == {200}
        assert kim.get("admin/static/panel/missing.css").status_code == 404
