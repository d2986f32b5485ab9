from tests.support.scripted_engine import Gate, Reply


def test_a_link_shows_the_branch_as_it_stood_until_it_is_revoked(app, ada, eve, scripted, chat):
    assert ada.post(f"api/conversations/{chat}/shares").status_code == 409
    ada.ask(chat, "Shared")
    share = ada.call("POST", f"conversations/{chat}/shares")
    ada.ask(chat, "Said afterwards")
    path = f"api/shared/{share['id']}"

    messages = eve.get(path).json()["messages"]
    assert [message["content"] for message in messages] == ["Shared", scripted.default]
    assert set(messages[1]) == {"id", "role", "content", "charts", "files_left_out"}
    assert app.client().get(path).status_code == 401
    assert ada.call("GET", f"shares?conversation_id={chat}")["items"] == [share]

    ada.call("DELETE", f"shares/{share['id']}")
    assert eve.get(path).status_code == 404


def test_public_links_work_only_while_the_admin_allows_them(app, ada, chat):
    ada.ask(chat, "Hello")
    nobody, create = app.client(), f"conversations/{chat}/shares"
    assert ada.post(f"api/{create}", json={"public": True}).status_code == 403

    app.admin.call("PATCH", "admin/site", public_shares=True)
    public, private = (ada.call("POST", create, public=flag)["id"] for flag in (True, False))
    assert nobody.get(f"api/shared/{public}").status_code == 200
    assert nobody.get(f"api/shared/{private}").status_code == 401

    app.admin.call("PATCH", "admin/site", public_shares=False)
    assert nobody.get(f"api/shared/{public}").status_code == 401


def test_a_reply_that_goes_on_or_is_continued_stays_as_it_was_shared(ada, eve, scripted, chat):
    whole = Reply("One, two. ", gate := Gate(), "Three, four.")
    scripted.script(whole, whole)
    reply = ada.say(chat, "Count")
    begun = ada.message_when(reply, lambda message: message["content"])["content"]
    path = f"shared/{ada.call('POST', f'conversations/{chat}/shares')['id']}"
    shared = eve.call("GET", path)
    assert shared["messages"][1]["content"].startswith(begun)

    ada.call("POST", f"messages/{reply}/stop")
    gate.open()
    ada.call("POST", f"messages/{reply}/continue")
    assert ada.finished(reply)["content"] == "One, two. Three, four."
    assert eve.call("GET", path) == shared
    assert "Three" not in str(shared)
