import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command

from chatapp.accounts.differences import difference
from chatapp.accounts.models import AuditEvent, Authenticator
from tests.chatapp.browsers import audited, browser_of
from tests.support.panel import details


def test_a_groups_entries_say_who_came_and_went(root):
    ada, bob, eve = (browser_of(name).user for name in ("ada", "bob", "eve"))
    group = Group.objects.create(name="Legal")
    group.user_set.set([ada, bob])
    page = f"/admin/auth/group/{group.pk}"
    root.post(f"{page}/change/", {"name": "Law", "members": [bob.pk, eve.pk]})
    root.post(f"{page}/delete/", {"post": "yes"})
    assert details("group.change") == ["Name: Legal → Law; Members: added eve and removed ada"]
    assert details("group.delete") == ["Name: Law; Members: bob, eve"]


def test_commands_and_routes_say_whom_they_promoted(root):
    Authenticator.objects.create(user=browser_of("ada", is_active=False).user, confirmed=True)
    for name in ("bob", "eve", "kim"):
        browser_of(name)
    call_command("rescue", "ada")
    call_command("apikey", "bob", "--admin")
    call_command("invite", "eve", "--admin")
    root.call("admin/invitations", username="kim", is_admin=True)
    promoted = "Role: member → admin"
    assert details("user.rescue") == [
        f"Account: suspended → active; {promoted}; Two-step: on → off"
    ]
    assert details("apikey.add") + details("user.link") == [promoted] * 3


def test_an_action_on_all_that_match_names_each(root):
    browser_of("ada"), browser_of("adam")
    form = {"action": "suspend_selected", "select_across": "1", "_selected_action": "0", "index": 0}
    root.post("/admin/accounts/user/?q=ada", form)
    assert sorted(target for *_, target in audited()) == ["ada", "adam"]


def test_long_text_is_counted_and_not_quoted(root):
    form = {"name": "Code names", "action": "block", "words": "nightjar\nosprey"}
    root.post("/admin/policies/wordlist/add/", form)
    [detail] = details("wordlist.add")
    assert "Words: 2 lines added, 0 removed" in detail
    assert "nightjar" not in detail


def test_a_deleted_persons_addresses_leave_the_log(root):
    page = f"/admin/accounts/user/{browser_of('ada', email='old@example.com').user.pk}"
    root.post(f"{page}/change/", {"role": "member", "email": "new@example.com"})
    assert details("user.change") == ["Email address: old@example.com → new@example.com"]
    root.post(f"{page}/delete/", {"post": "yes"})
    assert len(audited()) == 2
    assert "example.com" not in str(list(AuditEvent.objects.values()))


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("", "https://me:key@a.example:8443/s/key?k=key", "X: none → https://a.example:8443/…"),
        ("https://a.example/1", "https://a.example/2", "X: changed, still https://a.example/…"),
        ({"hate": {"action": "flag"}}, {}, "X (hate action: flag → none)"),
        (None, 0, "X: none → 0"),
    ],
)
def test_a_difference_in_words(before, after, words):
    assert difference("X", before, after) == words
