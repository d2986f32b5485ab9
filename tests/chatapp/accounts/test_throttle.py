from dataclasses import replace

import pytest
from django.utils import timezone

from chatapp.accounts import throttle
from chatapp.accounts.models import Attempts
from tests.chatapp.browsers import Browser, browser_of
from tests.support.app import PASSWORD


def guess(browser, name, times):
    return [browser.sign_in(name, "wrong").status_code for _ in range(times)]


@pytest.mark.parametrize("name", ["root", "nobody"])
def test_the_eleventh_guess_waits_whether_or_not_the_name_exists(root, name):
    guesser = Browser()
    assert guess(guesser, name, 10) == [400] * 10
    refused = guesser.sign_in(name.upper())
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert 0 < int(refused["Retry-After"]) <= 900
    Attempts.objects.update(until=timezone.now())
    assert guess(guesser, name, 1) == [400]


def test_right_passwords_are_not_counted(root):
    assert {Browser().sign_in("root").status_code for _ in range(12)} == {200}


def test_one_guesser_does_not_lock_the_owner_out_but_many_are_stopped(root):
    guess(Browser(REMOTE_ADDR="10.0.0.1"), "root", 60)
    assert Browser().sign_in("root").status_code == 200
    for host in range(2, 6):
        guess(Browser(REMOTE_ADDR=f"10.0.0.{host}"), "root", 10)
    assert Browser().sign_in("root").status_code == 429


@pytest.mark.parametrize(("origin", "status"), [(None, 429), ("https://chat.example.com", 200)])
def test_a_forwarded_address_counts_only_behind_a_proxy(root, settings, origin, status):
    settings.CONFIG = replace(settings.CONFIG, origin=origin)
    guess(Browser(headers={"X-Forwarded-For": "10.0.0.2, 10.0.0.1"}), "root", 10)
    assert Browser(headers={"X-Forwarded-For": "10.0.0.2"}).sign_in("root").status_code == status


def test_a_borrowed_browser_cannot_guess_the_password_either(root):
    ada = browser_of("ada")
    for _ in range(10):
        assert ada.send("account/totp", password="wrong").status_code == 400
    assert ada.send("account/delete", password=PASSWORD).status_code == 429


def test_tries_in_one_process_count_in_another(app):
    spend = "throttle.spend(throttle.AttemptLimit('reset for kim', 3))"
    app.hearth("shell", "-c", f"from chatapp.accounts import throttle; {spend}; {spend}")
    browser = app.client()
    browser.headers["X-CSRFToken"] = browser.call("GET", "session")["csrf_token"]
    asked = [browser.post("api/links/request", json={"name": "kim"}) for _ in range(2)]
    assert [response.status_code for response in asked] == [204, 429]


def test_the_addresses_of_one_ipv6_network_count_as_one(rf):
    peers = ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1", "::ffff:192.0.2.7")
    counted = [throttle.address_of(rf.get("/", REMOTE_ADDR=peer)) for peer in peers]
    assert counted == ["2001:db8::/64", "2001:db8::/64", "2001:db8:0:1::/64", "192.0.2.7"]
