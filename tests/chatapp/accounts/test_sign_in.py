from datetime import timedelta

import pytest
from django.utils import timezone
from websockets.exceptions import ConnectionClosed

from chatapp.accounts import links, people
from chatapp.accounts.models import SignInLink
from chatapp.base.errors import InvalidError, NotFoundError
from tests.support.app import PASSWORD


def signed_in(app, name, password=PASSWORD):
    browser = app.client()
    browser.with_session("POST", "session", username=name, password=password)
    return browser


def close_code(tab):
    with pytest.raises(ConnectionClosed) as closed:
        tab.next("an event that never comes")
    return closed.value.rcvd.code


def test_signing_out_closes_that_sessions_sockets_and_no_others(app, ada):
    phone = signed_in(app, "Ada ")
    with phone.socket() as leaving, ada.socket() as staying:
        assert phone.with_session("DELETE", "session")["user"] is None
        assert close_code(leaving) == 4401
        staying.send("ping")
        staying.next("pong")
    assert phone.get("api/conversations").status_code == 401
    with phone.socket() as tab:
        assert close_code(tab) == 4401


def test_a_wrong_name_and_a_wrong_password_look_the_same(app):
    browser = app.client()
    browser.headers["X-CSRFToken"] = browser.call("GET", "session")["csrf_token"]
    wrong_password = browser.post("api/session", json={"username": "ada", "password": "wrong"})
    wrong_name = browser.post("api/session", json={"username": "nobody", "password": PASSWORD})
    assert wrong_password.status_code == 400
    assert wrong_password.json() == wrong_name.json()


def test_a_browser_needs_the_csrf_token_and_our_origin(app, ada):
    credentials = {"username": "ada", "password": PASSWORD}
    for refused in (
        app.client(cookies=ada.cookies).post("api/conversations", json={}),
        ada.post("api/conversations", json={}, headers={"Origin": "http://127.0.0.1:1"}),
        app.client().post("api/session", json=credentials),
    ):
        assert (refused.status_code, refused.json()["code"]) == (403, "csrf")


def test_colleagues_can_use_any_name_for_the_machine(app, ada):
    there = {"Host": f"office-pc.lan:{app.port}", "Origin": f"http://office-pc.lan:{app.port}"}
    assert ada.post("api/conversations", json={}, headers=there).status_code == 200


def test_a_key_reaches_its_owners_chats_and_a_wrong_one_nothing(app, ada, chat):
    assert app.api("ADA").call("GET", f"conversations/{chat}")["id"] == chat
    refused = ada.get("api/conversations", headers={"Authorization": "Bearer hearth-wrong"})
    assert (refused.status_code, refused.json()["code"]) == (401, "unauthenticated")


def test_a_new_password_signs_other_browsers_out(app):
    laptop = app.create_person("pat")
    phone = signed_in(app, "pat")
    change = {"current_password": "wrong", "password": "a much better one"}
    assert laptop.post("api/account/password", json=change).status_code == 400
    with phone.socket() as tab:
        laptop.with_session("POST", "account/password", **change | {"current_password": PASSWORD})
        assert close_code(tab) == 4401
    assert phone.get("api/conversations").status_code == 401
    assert laptop.get("api/conversations").status_code == 200


def test_only_an_admin_invites(ada):
    assert ada.post("api/admin/invitations", json={"username": "x"}).status_code == 403
    assert ada.patch("api/admin/site", json={"public_shares": True}).status_code == 403


def token_for(user):
    return links.create(user, "http://host").partition("#")[2]


@pytest.mark.django_db
class TestLinks:
    def test_one_works_once_and_a_refused_password_does_not_spend_it(self):
        token = token_for(people.ensure("ada"))
        with pytest.raises(InvalidError, match="too short"):
            links.redeem(token, None, "short")
        user = links.redeem(token, "someone-else", PASSWORD)
        assert (user.username, user.is_superuser) == ("ada", False)
        with pytest.raises(NotFoundError):
            links.redeem(token, None, PASSWORD)

    def test_one_ends_when_replaced_or_expired(self):
        user = people.ensure("ada")
        replaced, current = token_for(user), token_for(user)
        with pytest.raises(NotFoundError):
            links.find(replaced)
        assert links.find(current).user == user
        SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
        with pytest.raises(NotFoundError):
            links.find(current)

    def test_the_first_admins_ends_once_any_admin_can_sign_in(self):
        token = token_for(None)
        admin = people.ensure("root", admin=True)
        with pytest.raises(InvalidError, match="no spaces"):
            links.redeem(token, "two words", PASSWORD)
        assert links.find(token).user is None
        people.set_password(admin, PASSWORD)
        with pytest.raises(NotFoundError):
            links.find(token)
