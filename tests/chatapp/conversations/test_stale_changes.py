"""A change that says what it replaces overwrites nothing else, and open tabs hear of changes."""

from uuid import uuid4

import pytest


@pytest.fixture
def person(app):
    return app.create_person(f"stale-{uuid4().hex[:8]}")


def instructions(person):
    person.call("PATCH", "preferences", instructions="First")
    return "preferences", "instructions", lambda: person.call("GET", "preferences")


def project(person):
    made = person.call("POST", "projects", name="Trip", instructions="First")
    path = f"projects/{made['id']}"
    return path, "instructions", lambda: person.call("GET", "projects")["items"][0]


def memory(person):
    made = person.call("POST", "memories", text="First")
    return f"memories/{made['id']}", "text", lambda: person.call("GET", "memories")["items"][0]


def title(person):
    path = f"conversations/{person.new_chat()}"
    person.call("PATCH", path, title="First")
    return path, "title", lambda: person.call("GET", path)


@pytest.mark.parametrize("make", [instructions, project, memory, title])
def test_a_stale_change_is_refused_and_a_repeated_or_unconditional_one_is_not(person, make):
    path, field, read = make(person)
    for _ in range(2):
        person.call("PATCH", path, **{field: "Second", "expected": {field: "First"}})
    stale = person.patch(f"api/{path}", json={field: "Third", "expected": {field: "First"}})
    assert (stale.status_code, stale.json()["code"], read()[field]) == (409, "stale", "Second")
    person.call("PATCH", path, **{field: "Third"})
    assert read()[field] == "Third"


def test_reply_settings_conflict_only_in_the_field_that_both_changed(person):
    chat = f"conversations/{person.new_chat()}"
    for path, body in (("preferences", dict), (chat, lambda **values: {"settings": values})):
        person.call("PATCH", path, **body(max_tokens=50))
        person.call("PATCH", path, **body(top_p=0.5), expected={"top_p": None})
        stale = body(max_tokens=9, temperature=1) | {"expected": {"max_tokens": None}}
        assert person.patch(f"api/{path}", json=stale).status_code == 409
        person.call("PATCH", path, **body(max_tokens=None), expected={"max_tokens": 50})
        stored = person.call("GET", path)
        stored = stored.get("settings", stored)
        assert [stored[name] for name in ("top_p", "max_tokens", "temperature")] == [
            0.5,
            None,
            None,
        ]


def test_each_change_of_preferences_projects_or_memories_reaches_open_sockets(person):
    with person.socket() as socket:
        socket.send("ping")
        socket.next("pong")

        def heard(method, path, **body):
            answer = person.call(method, path, **body)
            assert socket.next("settings") == {"type": "settings"}
            return answer

        heard("PATCH", "preferences", temperature=1)
        heard("PATCH", "memories", enabled=False)
        for kind, field in (("projects", "name"), ("memories", "text")):
            path = f"{kind}/{heard('POST', kind, **{field: 'One'})['id']}"
            heard("PATCH", path, **{field: "Two"})
            heard("DELETE", path)
