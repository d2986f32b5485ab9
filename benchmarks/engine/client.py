"""The one client for every server. It shares their cores, so it parses nothing until the end."""

import http.client
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from benchmarks.engine import BenchmarkError

T = TypeVar("T")
R = TypeVar("R")
Messages = list[dict[str, str]]

_TEXT_FIELDS = ("reasoning", "reasoning_content", "content")  # the first is vLLM's


@dataclass(frozen=True)
class Reply:
    text: str
    sent: float
    arrivals: list[float]  # of each piece of text
    ended: float
    prompt_tokens: int
    cached_tokens: int
    tokens: int

    @property
    def first(self) -> float:
        return self.arrivals[0] if self.arrivals else self.ended

    @property
    def tokens_read(self) -> int:
        return self.prompt_tokens - self.cached_tokens


@dataclass(frozen=True)
class Client:
    url: str
    model: str = "default"
    key: str = ""

    def chat(
        self,
        messages: Messages,
        max_tokens: int,
        leave: threading.Event | None = None,
        **fields: object,
    ) -> Reply:
        """A greedy, streamed reply of exactly `max_tokens`, unless `fields` say otherwise."""
        body = {
            "model": self.model,
            "messages": messages,
            "max_tokens": max_tokens,
            "temperature": 0,
            "ignore_eos": True,
            "stream": True,
            "stream_options": {"include_usage": True},
            **fields,
        }
        lines = []
        sent = time.perf_counter()
        with self._open("/v1/chat/completions", body) as response:
            for line in response:
                if line.startswith(b"data:"):
                    lines.append((time.perf_counter(), line[5:].strip()))
                if leave and leave.is_set():
                    return read_reply(sent, lines)
        reply = read_reply(sent, lines)
        if not reply.tokens:
            raise BenchmarkError(f"{self.url} ended a stream without reporting its usage.")
        return reply

    def call(self, path: str, body: object = None) -> Any:
        with self._open(path, body) as response:
            return json.load(response)

    @contextmanager
    def _open(self, path: str, body: object) -> Iterator[http.client.HTTPResponse]:
        url = urlsplit(self.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        target = url.path.rstrip("/").removesuffix("/v1") + path
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            with closing(kind(url.netloc, timeout=1800)) as connection:
                connection.request(method, target, content, headers)
                with connection.getresponse() as response:
                    if response.status != 200:
                        detail = response.read(500).decode(errors="replace")
                        raise BenchmarkError(f"{self.url} answered {response.status}: {detail}")
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise BenchmarkError(f"{self.url} did not answer {path}: {error}") from error


def read_reply(sent: float, lines: list[tuple[float, bytes]]) -> Reply:
    pieces, arrivals, ended = [], [], sent
    usage: dict[str, Any] = {}
    for arrival, line in lines:
        if line == b"[DONE]":
            break
        chunk = json.loads(line)
        if "error" in chunk:
            raise BenchmarkError(f"A stream failed: {chunk['error']}")
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices", []):
            ended = arrival
            delta = choice.get("delta", {})
            if piece := next(filter(None, map(delta.get, _TEXT_FIELDS)), ""):
                pieces.append(piece)
                arrivals.append(arrival)
    return Reply(
        text="".join(pieces),
        sent=sent,
        arrivals=arrivals,
        ended=ended,
        prompt_tokens=usage.get("prompt_tokens", 0),
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        tokens=usage.get("completion_tokens", 0),
    )


def concurrently(task: Callable[[T], R], items: Iterable[T], streams: int) -> list[R]:
    pool = ThreadPoolExecutor(streams)
    try:
        return list(pool.map(task, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for the replies


def whole_time(replies: list[Reply]) -> float:
    return max(reply.ended for reply in replies) - min(reply.sent for reply in replies)
