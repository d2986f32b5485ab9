"""Conversations in Open WebUI's export format: the quickest way to a long history."""

import json

from tests.support.scripted_engine import wait_until


def conversation(title, texts):
    """`texts` alternate between the person and the model."""
    messages = {
        str(index): {
            "parentId": str(index - 1) if index else None,
            "role": "assistant" if index % 2 else "user",
            "content": text,
        }
        for index, text in enumerate(texts)
    }
    history = {"currentId": str(len(texts) - 1), "messages": messages}
    return {"id": title, "chat": {"title": title, "history": history}}


def import_conversations(person, *conversations):
    """Returns the id of the most recent one."""
    files = {"file": ("chats.json", json.dumps(conversations))}
    job = person.post("api/imports", files=files).json()["id"]

    def imported():
        state = person.call("GET", f"imports/{job}")
        assert state["status"] != "failed", state["error"]
        return state["status"] == "complete"

    wait_until(imported, "the import", pause=0.05)
    return person.call("GET", "conversations")["items"][0]["id"]
