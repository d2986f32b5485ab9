"""Another person's id, in a path, a body or a socket message, is as if it did not exist."""

import re
from uuid import uuid4

import pytest

from chatapp.api.openapi import document

OPEN_TO_ALL = {"/api/session", "/api/session/code", "/api/session/provider"}
OPEN_TO_ALL |= {"/api/links/inspect", "/api/links/redeem", "/api/links/request"}
ROUTES = [(verb.upper(), path) for path, verbs in document()["paths"].items() for verb in verbs]


@pytest.fixture
def owned(ada, chat):
    reply = ada.ask(chat, "A private matter")
    return {
        "conversation_id": chat,
        "message_id": reply["id"],
        "project_id": ada.call("POST", "projects", name="Private")["id"],
        "share_id": ada.call("POST", f"conversations/{chat}/shares")["id"],
    }


def test_every_route_needs_a_sign_in(app):
    nobody = app.client()
    for verb, path in ROUTES:
        if path not in OPEN_TO_ALL:
            response = nobody.request(verb, re.sub(r"\{\w+\}", str(uuid4()), path), json={})
            assert response.status_code == 401, (verb, path)


def test_a_strangers_id_in_a_path_is_a_missing_one(ada, eve, chat, owned):
    before = ada.call("GET", f"conversations/{chat}")
    body = {"content": "x", "title": "x", "name": "x", "rating": "up", "ids": []} | owned
    missing = {name: uuid4() for name in owned}
    tried = 0
    for verb, path in ROUTES:
        names = set(re.findall(r"\{(\w+)\}", path))
        if names and names <= owned.keys() and not path.startswith("/api/shared/"):
            theirs = eve.request(verb, path.format(**owned), json=body)
            nothing = eve.request(verb, path.format(**missing), json=body)
            assert (theirs.status_code, theirs.json()) == (404, nothing.json()), (verb, path)
            tried += 1
    assert tried >= 17
    assert ada.call("GET", f"conversations/{chat}") == before
    assert "Private" in [project["name"] for project in ada.call("GET", "projects")["items"]]


def test_a_strangers_id_in_a_body_or_query_is_a_missing_one(eve, owned):
    own = f"api/conversations/{eve.new_chat()}"
    message, project = owned["message_id"], owned["project_id"]
    for response in (
        eve.post(f"{own}/messages", json={"content": "x", "parent_id": message}),
        eve.post(f"{own}/branch", json={"message_id": message}),
        eve.get(own, params={"before": message}),
        eve.patch(own, json={"project_id": project}),
        eve.post("api/conversations", json={"project_id": project}),
        eve.post("api/conversations", json={"id": owned["conversation_id"]}),
        eve.get("api/conversations", params={"project_id": project}),
        eve.get("api/shares", params={"conversation_id": owned["conversation_id"]}),
    ):
        assert response.status_code == 404, response.request
    taken = eve.post(f"{own}/messages", json={"content": "x", "id": message})
    assert taken.status_code == 409
    for listing in ("conversations", "projects", "shares", "search?q=private"):
        assert "rivate" not in eve.get(f"api/{listing}").text


def test_a_strangers_id_in_a_socket_message_is_a_missing_one(eve, owned):
    with eve.socket() as tab:
        tab.send("watch", message_id=owned["message_id"])
        tab.send("stop", message_id=owned["message_id"])
        tab.send("send", conversation_id=owned["conversation_id"], content="x")
        assert [tab.next("error")["code"] for _ in range(3)] == ["not_found"] * 3
        assert not tab.texts
