import base64
import hmac
import time
from types import SimpleNamespace

import pytest
from django.core.management import call_command

from chatapp.accounts import links, people, totp
from chatapp.accounts.models import Authenticator
from chatapp.turns import suspension
from tests.chatapp.browsers import Browser, audited
from tests.support.app import PASSWORD


def code_at(secret, seconds):
    """RFC 6238, written out so that it checks the library rather than repeats it."""
    mac = hmac.digest(base64.b32decode(secret), int(seconds // 30).to_bytes(8), "sha1")
    start = mac[-1] % 16
    return f"{int.from_bytes(mac[start : start + 4]) % 2**31 % 10**6:06}"


@pytest.fixture
def phone(root, monkeypatch):
    """Root's authenticator app, set up a minute and a half ago. Its clock stands still."""
    now = time.time() - 90
    monkeypatch.setattr(totp, "time", SimpleNamespace(time=lambda: now))
    setup = root.call("account/totp", password=PASSWORD)
    secret = setup["secret"]
    assert f"secret={secret}" in setup["uri"]
    assert b"<svg" in base64.b64decode(setup["qr"].partition(",")[2])
    assert Browser().sign_in("root").json()["user"], "it guards nothing until confirmed"
    recovery = root.call("account/totp/confirm", code=code_at(secret, now))["recovery_codes"]
    assert secret not in Authenticator.objects.get().secret
    now += 90
    return SimpleNamespace(code=lambda drift=0: code_at(secret, now + drift), recovery=recovery)


def halfway():
    browser = Browser()
    session = browser.sign_in("root").json()
    assert (session["user"], session["second_factor"]) == (None, True)
    return browser


def test_a_password_alone_opens_neither_the_app_nor_the_panel(phone):
    browser = halfway()
    assert browser.get("/api/conversations").status_code == 401
    assert browser.get("/admin/accounts/user/").status_code == 302
    browser.post("/admin/login/", {"username": "root", "password": PASSWORD})
    assert browser.name is None
    assert browser.call("session/code", code=phone.code())["user"]["username"] == "root"
    assert browser.get("/admin/accounts/user/").status_code == 200


def test_a_code_works_once_and_within_a_step_of_now(phone):
    assert halfway().send("session/code", code=phone.code(-60)).status_code == 400
    late = phone.code(-30)
    halfway().call("session/code", code=f" {late[:3]} {late[3:]}")
    assert halfway().send("session/code", code=late).status_code == 400


def test_a_recovery_code_works_once_however_it_is_typed(root, phone):
    halfway().call("session/code", code=phone.recovery[0].upper().replace("-", " "))
    assert halfway().send("session/code", code=phone.recovery[0]).status_code == 400
    assert root.get("/api/account/totp").json() == {"enabled": True, "recovery_codes_left": 9}
    root.call("account/totp/recovery-codes", password=PASSWORD)
    assert halfway().send("session/code", code=phone.recovery[1]).status_code == 400


def test_signing_in_again_gives_no_more_guesses(phone):
    for wrong in ("", "१२३४५६", "abcdef", "0", phone.code(600)):
        assert halfway().send("session/code", code=wrong).status_code == 400
    assert halfway().send("session/code", code=phone.code()).status_code == 429


def test_a_reset_link_does_not_skip_the_code_and_ends_sign_ins_under_way(root, phone):
    earlier, browser = halfway(), Browser()
    token = links.create(root.user, "").partition("#")[2]
    assert browser.call("links/redeem", token=token, password="another good one")["second_factor"]
    assert browser.name is None
    assert earlier.send("session/code", code=phone.code()).status_code == 409


def test_turning_it_off_takes_the_password(root, phone):
    assert root.send("account/totp/disable", password="wrong").status_code == 400
    assert root.send("account/totp", password=PASSWORD).status_code == 409
    root.call("account/totp/disable", password=PASSWORD)
    assert Browser().sign_in("root").json()["user"]


def test_rescue_lets_in_an_admin_who_is_locked_out_in_every_way(root, phone, capsys):
    browser = Browser()
    for _ in range(10):
        browser.sign_in("root", "wrong")
    suspension.suspend(people.find("root"))
    call_command("rescue", "ROOT")
    token = capsys.readouterr().out.strip().partition("#")[2]
    assert browser.call("links/redeem", token=token, password=PASSWORD)["user"]["is_admin"]
    assert Browser().sign_in("root").json()["user"]
    assert ("command line", "user.rescue", "root") in audited()
