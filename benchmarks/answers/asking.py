"""Putting a case to a running Hearth: in a chat, or bare."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx

from benchmarks.answers.cases import Case, Reply
from chatapp.conversations.steps import QUERY
from chatapp.llm.text import without_reasoning

_PAUSE_SECONDS = 0.5


class Hearth:
    """What it makes there is deleted again: chats as they end, and the rest by `close`."""

    def __init__(self, url: str, key: str, model: str | None, patience: float) -> None:
        headers = {"Authorization": f"Bearer {key}"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=patience, trust_env=False)
        self._model = {"model": model} if model else {}
        self._patience = patience
        self._bases: dict[tuple[str, ...], str] = {}
        self._shelving = threading.Lock()

    def close(self) -> None:
        for base in self._bases.values():
            self._call("DELETE", f"/api/knowledge-bases/{base}")
        self._http.close()

    def model(self) -> str:
        return self._model.get("model") or str(self._call("GET", "/v1/models")["data"][0]["id"])

    def in_chat(self, case: Case) -> Reply:
        body: dict[str, Any] = {**self._model}
        body |= {"tool": case.tool} if case.tool else {}
        body["vector_store_ids"] = [self._base(case.shelf)] if case.shelf else []
        body["file_ids"] = [self._upload("/api/files", *file)["id"] for file in case.files.items()]
        chat = "/api/conversations/" + self._call("POST", "/api/conversations", json={})["id"]
        try:
            for message in [*case.earlier, case.message]:
                began = time.monotonic()
                sent = self._call("POST", f"{chat}/messages", json=body | {"content": message})
                path, body["file_ids"] = f"/api/messages/{sent['reply_id']}", []
                reply = self._once(path, lambda each: each["status"] not in ("queued", "streaming"))
            seconds = time.monotonic() - began
            reply = self._once(path, lambda each: not each.get("citations_pending"))
            return self._read(reply, seconds)
        except TimeoutError:
            return Reply("", error="It did not end in time.")
        finally:
            self._call("DELETE", chat)

    def bare(self, case: Case, effort: str) -> Reply:
        messages = [{"role": "user", "content": case.bare_message}]
        body = {"model": "default", "messages": messages, "reasoning_effort": effort} | self._model
        began = time.monotonic()
        try:
            answer = self._call("POST", "/v1/chat/completions", json=body)
        except httpx.ReadTimeout:
            return Reply("", error="It did not end in time.")
        except httpx.HTTPStatusError as refusal:
            if refusal.response.status_code != httpx.codes.BAD_REQUEST:
                raise
            return Reply("", error=refusal.response.text)
        text = without_reasoning(answer["choices"][0]["message"]["content"] or "")
        return Reply(text, (), (), time.monotonic() - began, answer["usage"]["prompt_tokens"])

    def _read(self, reply: dict[str, Any], seconds: float) -> Reply:
        made = [self._http.get(f"/api/files/{file['id']}/content").text for file in reply["files"]]
        return Reply(
            "\n\n".join([*made, without_reasoning(reply["content"])]),
            [citation["text"] for citation in reply["citations"]],
            [step["name"] for step in reply["tool_calls"]],
            seconds,
            (reply["trace"] or {}).get("prompt_tokens") or 0,
            "" if reply["status"] == "complete" else f"{reply['status']}: {reply['error']}",
            [s["arguments"].get("query", "") for s in reply["tool_calls"] if s["name"] == QUERY],
        )

    def _base(self, shelf: Mapping[str, str | bytes]) -> str:
        with self._shelving:
            if (names := tuple(shelf)) not in self._bases:
                made = self._call("POST", "/api/knowledge-bases", json={"name": "Documents"})
                self._bases[names] = made["id"]
                path = f"/api/knowledge-bases/{made['id']}"
                for file in shelf.items():
                    self._upload(f"{path}/files", *file)
                self._once(path, lambda base: not base["reading_count"])
            return self._bases[names]

    def _upload(self, path: str, name: str, content: str | bytes) -> Any:
        return self._call("POST", path, files={"file": (name, content)})

    def _once(self, path: str, condition: Callable[[Any], bool]) -> Any:
        deadline = time.monotonic() + self._patience
        while not condition(value := self._call("GET", path)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{path} took more than {self._patience:.0f} seconds.")
            time.sleep(_PAUSE_SECONDS)
        return value

    def _call(self, method: str, path: str, **content: Any) -> Any:
        response = self._http.request(method, path, **content)
        while response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            if (wait := int(response.headers.get("retry-after", 1))) > self._patience:
                break
            time.sleep(wait)
            response = self._http.request(method, path, **content)
        return response.raise_for_status().json() if response.content else None
