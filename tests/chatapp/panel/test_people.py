import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone
from websockets.exceptions import ConnectionClosed

from chatapp.accounts import audit, keys, people
from chatapp.accounts.jobs import write_event
from chatapp.accounts.models import AuditEvent, Authenticator, RecoveryCode, Role, SignInLink
from chatapp.base.jobs.models import Job
from tests.chatapp.browsers import Browser, audited, browser_of
from tests.support.app import PASSWORD
from tests.support.scripted_engine import Gate, Reply

USERS = "/admin/accounts/user/"


def test_an_invited_person_arrives_with_their_role_and_groups(root):
    legal = Group.objects.create(name="Legal")
    form = {"username": "ada", "role": "moderator", "groups": [legal.pk]}
    token = root.post("/admin/invite/", form).context["secret"].partition("#")[2]
    assert "Someone has this name" in root.post("/admin/invite/", form | {"username": "ADA"}).text
    assert Browser().call("links/redeem", token=token, password=PASSWORD)["user"]["is_moderator"]
    assert legal.user_set.get().username == "ada"
    assert ("root", "user.link", "ada") in audited()
    assert (
        "Role: none → moderator; Groups: added Legal"
        in AuditEvent.objects.get(action="user.link").detail
    )


def test_a_withdrawn_invitation_does_not_work(root):
    invited = root.post("/admin/invite/", {"username": "ada", "role": "member"})
    form = {"action": "delete_selected", "_selected_action": SignInLink.objects.get().pk}
    root.post("/admin/accounts/signinlink/", form | {"post": "yes"})
    token = invited.context["secret"].partition("#")[2]
    assert Browser().send("links/inspect", token=token).status_code == 404
    assert statuses(root) == {"ada": "Never joined", "root": "Active"}


def statuses(root):
    return {user.username: user.status for user in root.get(USERS).context["cl"].result_list}


def test_an_expired_invitation_was_never_joined_but_a_programs_account_is_active(root):
    call_command("invite", "ada")
    call_command("apikey", "bot")
    assert statuses(root) == {"ada": "Invited", "bot": "Active", "root": "Active"}
    SignInLink.objects.update(expires_at=timezone.now())
    assert statuses(root)["ada"] == "Never joined"


def test_a_suspended_person_is_given_no_link_that_would_not_work(root):
    browser_of("ada", is_active=False)
    refused = root.send("admin/invitations", username="ada", is_admin=True)
    assert "Reinstate them first" in refused.json()["message"]
    assert people.find("ada").role == Role.MEMBER


def lock_out(name):
    """Returns a browser that waits at the second step."""
    user, waiting = browser_of(name).user, Browser()
    Authenticator.objects.create(user=user, confirmed=True)
    RecoveryCode.objects.create(authenticator_id=user.pk, digest=keys.digest("therightone"))
    waiting.sign_in(name)
    assert [waiting.send("session/code", code="wrong").status_code for _ in range(6)][-1] == 429
    assert [Browser().sign_in(name, "wrong").status_code for _ in range(11)][-1] == 429
    return waiting, user


@pytest.mark.parametrize("action", ["remove_two_step", "new_link", "reinstate"])
def test_an_admins_help_lifts_the_limits_on_that_persons_tries_alone(root, action):
    (waiting, ada), _ = lock_out("ada"), lock_out("eve")
    root.post(f"{USERS}{ada.pk}/{action}/")
    assert waiting.call("session/code", code="the right one")["user"]["id"] == ada.pk
    assert [Browser().sign_in(name).status_code for name in ("ada", "eve")] == [200, 429]


def test_changes_to_roles_and_groups_are_audited_with_their_values(root):
    ada = browser_of("ada").user
    root.post(f"{USERS}{ada.pk}/change/", {"role": "admin"})
    root.post("/admin/auth/group/add/", {"name": "Legal", "members": [ada.pk]})
    assert audited() == [("root", "user.change", "ada"), ("root", "group.add", "Legal")]
    details = AuditEvent.objects.order_by("at").values_list("detail", flat=True)
    assert list(details) == ["Role: member → admin", "Name: none → Legal; Members: added ada"]
    assert (people.find("ada").role, ada.groups.get().name) == (Role.ADMIN, "Legal")


def test_an_admin_cannot_shut_themselves_out(root):
    me, ada = root.user.pk, browser_of("ada")
    assert "own role" in root.post(f"{USERS}{me}/change/", {"role": "member"}, follow=True).text
    for action in ("suspend", "delete"):
        assert root.post(f"{USERS}{me}/{action}/", {"post": "yes"}).status_code == 403
    for action in ("suspend_selected", "delete_selected"):
        root.post(USERS, {"action": action, "_selected_action": [me, ada.user.pk], "post": "yes"})
    assert (root.name, ada.name, people.find("root").role) == ("root", "ada", Role.ADMIN)
    assert audited() == []


def test_following_a_link_suspends_nobody_and_reinstating_revives_no_session(root):
    ada = browser_of("ada")
    root.get(f"{USERS}{ada.user.pk}/suspend/")
    assert ada.name == "ada"
    root.post(f"{USERS}{ada.user.pk}/suspend/")
    assert "suspended" in Browser().sign_in("ada").json()["message"]
    root.post(f"{USERS}{ada.user.pk}/reinstate/")
    assert ada.name is None
    assert Browser().sign_in("ada").status_code == 200
    assert audited() == [("root", "user.suspend", "ada"), ("root", "user.reinstate", "ada")]


def test_an_event_is_written_once_outlives_its_actor_and_falls_with_its_action(root):
    kim = browser_of("kim", Role.ADMIN).user
    with transaction.atomic():
        audit.record(kim, "undone")
        transaction.set_rollback(True)
    audit.record(kim, "done")
    root.post(f"{USERS}{kim.pk}/delete/", {"post": "yes"})
    write_event(**Job.objects.order_by("pk").first().arguments)
    assert audited() == [("kim", "done", ""), ("root", "user.delete", "kim")]
    assert people.find("kim") is None


def test_suspension_closes_sockets_ends_replies_and_stops_keys(app, scripted):
    boss, sam = app.create_person("boss", admin=True), app.create_person("sam")
    key = sam.call("POST", "account/keys", name="Script")["key"]
    program = app.client(headers={"Authorization": f"Bearer {key}"})
    page = f"admin/accounts/user/{sam.call('GET', 'session')['user']['id']}"
    scripted.script(Reply("Half", Gate(), " never"))
    reply = sam.say(sam.new_chat(), "Hello")
    sam.message_when(reply, lambda message: message["status"] == "streaming")

    with sam.socket() as tab, program.socket() as line:
        assert boss.post(f"{page}/suspend/").status_code == 302
        for connection in (tab, line):
            with pytest.raises(ConnectionClosed) as closed:
                connection.next("an event that never comes")
            assert closed.value.rcvd.code == 4401
    assert {client.get("api/conversations").status_code for client in (sam, program)} == {401}
    boss.post(f"{page}/reinstate/")
    assert program.message(reply)["status"] == "stopped"


def test_a_deleted_members_name_leaves_the_log_and_other_names_stay(root):
    ada, adam = browser_of("ada").user, browser_of("adam").user
    audit.record(root.user, "test", "ada's key", "Members: ada, adam")
    root.post(USERS, {"action": "delete_selected", "_selected_action": ada.pk, "post": "yes"})
    gone = f"deleted user {ada.pk}"
    assert audited() == [("root", "test", f"{gone}'s key"), ("root", "user.delete", gone)]
    assert AuditEvent.objects.get(action="test").detail == f"Members: {gone}, {adam}"


def test_the_list_filters_by_role_but_not_by_what_is_private(root):
    browser_of("mod", Role.MODERATOR)
    listed = root.get(USERS, {"role": "moderator"}).context["cl"].result_list
    assert [user.username for user in listed] == ["mod"]
    assert root.get(USERS, {"instructions__contains": "a"}).status_code == 400
