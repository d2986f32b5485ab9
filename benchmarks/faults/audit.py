"""The invariants. Each check compares what a person was promised with what Hearth now serves."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.faults.people import PETS, Ledger

Invariant = Literal["lost", "doubled", "stuck", "leaked", "strayed"]


@dataclass(frozen=True)
class Breach:
    invariant: Invariant
    detail: str


@dataclass(frozen=True)
class Holdings:
    """All that a person can see, through the API."""

    titles: list[str]
    messages: dict[str, dict[str, Any]]  # by id
    files: dict[str, tuple[str, bytes]]  # by id: the status, and the content


def fetch(client: Any, ledger: Ledger) -> Holdings:
    chats: list[dict[str, Any]] = []
    page = client.call("GET", "conversations")
    while True:
        chats += page["items"]
        if not page["next"]:
            break
        page = client.get("api/conversations", params={"cursor": page["next"]}).json()
    threads = (client.call("GET", f"conversations/{chat['id']}")["messages"] for chat in chats)
    messages = {message["id"]: message for thread in threads for message in thread}
    for hidden in {key for m in messages.values() for key in m["sibling_ids"]} - messages.keys():
        messages[hidden] = client.message(hidden)
    files = {
        key: (found.json()["status"], client.get(f"api/files/{key}/content").content)
        for key in ledger.uploads
        if (found := client.get(f"api/files/{key}")).is_success
    }
    return Holdings([chat["title"] for chat in chats], messages, files)


def breaches(ledger: Ledger, held: Holdings) -> list[Breach]:
    checks = (_lost, _doubled, _stuck, _strayed)
    return [breach for check in checks for breach in check(ledger, held)]


def kv_use(admin: Any) -> float | None:
    """The share of the engine's blocks that are held. None while it has work, or is down."""
    families = text_string_to_metric_families(admin.get("metrics").raise_for_status().text)
    gauges = {sample.name: sample.value for family in families for sample in family.samples}
    is_idle = gauges.get("hearth_engine_running") == gauges.get("hearth_engine_queued") == 0
    return gauges["hearth_engine_kv_use_ratio"] if is_idle else None


def _lost(ledger: Ledger, held: Holdings) -> Iterator[Breach]:
    for exchange in ledger.exchanges:
        if exchange.reply_id is None:
            continue
        message, reply = held.messages.get(exchange.id), held.messages.get(exchange.reply_id)
        if message is None or message["content"] != exchange.content:
            yield Breach("lost", f"the message {exchange.content!r}")
        elif [file["id"] for file in message["files"]] != exchange.file_ids:
            yield Breach("lost", f"the attachment of {exchange.content!r}")
        if reply is None or not (
            reply["status"] == "blocked" or reply["content"].startswith(exchange.text)
        ):
            yield Breach("lost", f"the text {exchange.text!r}")
        elif exchange.status == "complete" and reply["content"] != exchange.text:
            yield Breach("lost", f"the end of {reply['content']!r}, which was never streamed")
    for key, content in ledger.uploads.items():
        if key not in held.files or held.files[key][1] != content:
            yield Breach("lost", f"the upload {key}")


def _doubled(ledger: Ledger, held: Holdings) -> Iterator[Breach]:
    """No person says the same twice, or asks for a second reply."""
    said = Counter(m["content"] for m in held.messages.values() if m["role"] == "user")
    answered = Counter(m["parent_id"] for m in held.messages.values() if m["role"] == "assistant")
    yield from (Breach("doubled", f"the message {text!r}") for text in said if said[text] > 1)
    yield from (Breach("doubled", f"the reply to {key}") for key in answered if answered[key] > 1)
    for exchange in ledger.exchanges:
        if exchange.misplaced:
            yield Breach("doubled", f"a repeat or a gap in the stream of {exchange.text!r}")


def _stuck(ledger: Ledger, held: Holdings) -> Iterator[Breach]:
    for exchange in ledger.exchanges:
        if exchange.status is None:
            yield Breach("stuck", f"{ledger.pet} still waits on {exchange.content!r}")
    for key, message in held.messages.items():
        if message["status"] in ("queued", "streaming"):
            yield Breach("stuck", f"the reply {key} is {message['status']}: {message['waiting']}")
    for key, (status, _) in held.files.items():
        if status != "ready":
            yield Breach("stuck", f"the upload {key} is {status}")


def _strayed(ledger: Ledger, held: Holdings) -> Iterator[Breach]:
    streamed = [exchange.text for exchange in ledger.exchanges]
    seen = "\n".join([*ledger.heard, *streamed, *held.titles, str(held.messages)]).casefold()
    for pet in PETS:
        if pet != ledger.pet and pet.casefold() in seen:
            yield Breach("strayed", f"{ledger.pet}'s owner was shown text about {pet}")
