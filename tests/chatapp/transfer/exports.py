"""Small exports in the shapes that ChatGPT and Open WebUI write, and ways to import them."""

import io
import json
import zipfile

from PIL import Image

from chatapp.conversations.tree import branch
from chatapp.transfer.importing import run_import
from chatapp.transfer.models import Import


def node(parent, role, content, **fields):
    if isinstance(content, str):
        content = {"content_type": "text", "parts": [content]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


def chatgpt(conversation_id="c1", nodes=None, **fields):
    nodes = nodes or {
        "q": node("root", "user", "Größe of the café?"),
        "a": node("q", "assistant", "About 40 m²."),
    }
    mapping = {"root": {"parent": None, "message": None}} | nodes
    return {
        "id": conversation_id,
        "title": f"Title {conversation_id}",
        "create_time": 1_700_000_000.5,
        "current_node": list(mapping)[-1],
        "mapping": mapping,
    } | fields


def chain(length, conversation_id="long"):
    nodes = {
        f"m{n}": node(f"m{n - 1}" if n else "root", ("user", "assistant")[n % 2], f"Message {n}")
        for n in range(length)
    }
    return chatgpt(conversation_id, nodes)


def open_webui(messages, current_id=None, **fields):
    history = {"currentId": current_id, "messages": messages}
    return {"chat": {"title": "From Open WebUI", "history": history}} | fields


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def bring_in(user, content, **options):
    report = Import.objects.create(owner=user, filename="export")
    run_import(report, io.BytesIO(as_bytes(content)), **options)
    report.refresh_from_db()
    return report


def shown(user):
    """The texts of the current branch of the user's only conversation."""
    return [message.content for message in branch(user.conversations.get().leaf_id)]


def last_reply(user):
    return user.conversations.get().leaf


def steps_of(user):
    return [(s["name"], s["arguments"], s["result"]) for s in last_reply(user).tool_calls]


def picture(kind="PNG", colour="teal"):
    image = Image.new("RGB", (48, 32), colour)
    image.paste(Image.linear_gradient("L").resize((20, 20)), (5, 5))
    image.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def content_of(file):
    with file.content.storage.open(file.content.name) as content:
        return content.read()


def tree(user):
    """Each message's text, with its parent's."""
    return set(user.conversations.get().messages.values_list("content", "parent__content"))
