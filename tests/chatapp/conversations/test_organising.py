from uuid import uuid4

from tests.chatapp.stacks import on_both


def listed(person, query=""):
    return [item["id"] for item in person.call("GET", f"conversations?{query}")["items"]]


@on_both
def test_the_list_pages_by_activity_with_no_gap_or_repeat(ada):
    project = ada.call("POST", "projects", name="Paging")["id"]
    chats = [ada.new_chat(project_id=project) for _ in range(5)]
    ada.ask(chats[1], "This one moves to the top")
    seen, cursor = [], ""
    while cursor is not None:
        page = ada.call("GET", f"conversations?project_id={project}&limit=2&cursor={cursor}")
        seen += [item["id"] for item in page["items"]]
        cursor = page["next"]
        ada.new_chat(project_id=project)
    assert seen == [chats[1], chats[4], chats[3], chats[2], chats[0]]


def test_rename_pin_archive_and_delete(ada, chat):
    path = f"conversations/{chat}"
    assert ada.call("PATCH", path, title=" Two\nlines ", pinned=True)["title"] == "Two lines"
    assert chat in listed(ada, "pinned=true")
    assert chat not in listed(ada, "pinned=false")
    assert ada.call("PATCH", path, archived=True)["pinned"]
    assert (chat in listed(ada), chat in listed(ada, "archived=true")) == (False, True)
    reply = ada.ask(chat, "A new message brings it back")
    assert (chat in listed(ada), ada.call("GET", path)["title"]) == (True, "Two lines")
    ada.call("DELETE", path)
    assert ada.get(f"api/{path}").status_code == 404
    assert ada.get(f"api/messages/{reply['id']}").status_code == 404


def test_creating_twice_with_one_id_makes_one_conversation(ada):
    chosen = str(uuid4())
    assert ada.new_chat(id=chosen) == ada.new_chat(id=chosen) == chosen


def test_a_chat_moves_between_projects_and_outlives_them(ada, chat):
    project = ada.call("POST", "projects", name="Garden", instructions="Be brief.")
    path = f"projects/{project['id']}"
    assert ada.call("PATCH", path, name="Allotment") == project | {"name": "Allotment"}
    for project_id in (project["id"], None, project["id"]):
        ada.call("PATCH", f"conversations/{chat}", project_id=project_id)
        assert listed(ada, f"project_id={project['id']}") == ([chat] if project_id else [])
    ada.call("DELETE", path)
    assert ada.call("GET", f"conversations/{chat}")["project_id"] is None


def test_a_reply_can_be_rated_changed_and_unrated(ada, chat):
    reply = ada.ask(chat, "Hello")
    path = f"messages/{reply['id']}/feedback"
    ada.call("PUT", path, rating="up")
    ada.call("PUT", path, rating="down", comment="Too short")
    shown = ada.call("GET", f"conversations/{chat}")["messages"][1]["feedback"]
    assert shown == {"rating": "down", "comment": "Too short"}
    assert ada.call("DELETE", path)["feedback"] is None
    own = ada.put(f"api/messages/{reply['parent_id']}/feedback", json={"rating": "up"})
    assert own.status_code == 400
