from chatapp.accounts import links, people
from chatapp.accounts.models import ApiKey
from tests.chatapp.browsers import Browser, audited, browser_of
from tests.support.app import PASSWORD


def holding(key):
    return Browser(headers={"Authorization": f"Bearer {key}"})


def test_a_persons_key_is_shown_once_and_works_until_they_revoke_it(root):
    ada = browser_of("ada")
    made = ada.call("account/keys", name="Laptop")
    assert holding(made["key"]).name == "ada"
    listing = ada.get("/api/account/keys")
    assert listing.json()["items"][0]["last_used_at"]
    assert made["key"] not in listing.text + str(list(ApiKey.objects.values()))

    assert root.delete(f"/api/account/keys/{made['id']}").status_code == 404
    assert ada.delete(f"/api/account/keys/{10**30}").status_code == 404
    assert ada.delete(f"/api/account/keys/{made['id']}").status_code == 204
    assert holding(made["key"]).get("/api/conversations").status_code == 401
    assert ada.get("/api/account/keys").json() == {"items": []}


def test_a_key_makes_no_keys_and_does_not_open_the_panel(root):
    program = holding(root.call("account/keys", name="Script")["key"])
    assert program.send("account/keys", name="Another").status_code == 403
    assert program.get("/admin/accounts/user/").status_code == 302


def test_an_admin_revokes_any_key_but_makes_none_that_reads_a_persons_chats(root):
    ada = browser_of("ada")
    root.post("/admin/accounts/apikey/add/", {"user": ada.user.pk, "name": "Peek"})
    assert not ApiKey.objects.exists()
    own = root.post("/admin/accounts/apikey/add/", {"user": root.user.pk, "name": "Mine"})
    assert holding(own.context["secret"]).name == "root"

    hers = ada.call("account/keys", name="Laptop")
    root.post("/admin/accounts/apikey/", {"action": "revoke", "_selected_action": hers["id"]})
    assert holding(hers["key"]).get("/api/conversations").status_code == 401
    assert audited()[-1] == ("root", "apikey.revoke", f"ada's key ending in {hers['hint']}")


def test_a_key_that_an_admin_made_for_an_invited_person_ends_when_they_arrive(root):
    invited = people.ensure("ada")
    made = root.post("/admin/accounts/apikey/add/", {"user": invited.pk, "name": "Early"})
    program = holding(made.context["secret"])
    assert program.name == "ada"
    token = links.create(invited, "").partition("#")[2]
    Browser().call("links/redeem", token=token, password=PASSWORD)
    assert program.get("/api/conversations").status_code == 401
