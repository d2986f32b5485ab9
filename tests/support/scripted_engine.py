"""A real HTTP server that speaks the engine's protocol and says what a test tells it to.

    with ScriptedEngine() as engine:
        gate = Gate()
        engine.script(Reply("Hello ", gate, "world."))
        ...                       # send a message through engine.url
        gate.wait_reached()       # "Hello " has been sent
        gate.open()

The date that the app tells the model is taken out of each request, unless `keeps_date` is set, so
that a test's prompts are the same on any day.

A token is a word with the white space after it. Outside a test:
`python -m tests.support.scripted_engine --port 8001 --delay 0.02 --text "Some words"`.
"""

import argparse
import asyncio
import json
import re
import socket
import threading
import time
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from inference.protocol import PROGRESS_COMMENT, Message, error_body

DEADLINE = 60


def wait_until(condition, what="the condition", timeout=DEADLINE, pause=0.01):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(pause)
    return value


class Gate:
    """A step at which a reply waits until the test opens it."""

    def __init__(self):
        self.reached = False
        self.is_open = False

    def open(self):
        self.is_open = True

    def wait_reached(self):
        wait_until(lambda: self.reached, "a reply to reach the gate")


class Break:
    """A step at which the stream ends without finishing, as when the engine dies. Works once."""

    spent = False


@dataclass
class Fail:
    """A step at which the engine reports an error in the stream."""

    message: str = "The model failed."


@dataclass
class End:
    """A step at which the reply ends with this `finish_reason`."""

    reason: str | None


@dataclass
class Queued:
    """A step that reports progress."""

    queue_position: int = 1
    prompt_tokens_read: int = 0


@dataclass
class Call:
    """A step that calls a tool."""

    name: str
    arguments: dict


@dataclass
class Raw:
    """Bytes in place of a reply. After them, `forever` is sent again and again, if it is set."""

    body: bytes = b""
    status: int | None = 200  # None: not even that is sent
    headers: dict = field(default_factory=dict)
    forever: bytes | None = None


@dataclass
class Refusal:
    """An HTTP error in place of a reply."""

    status: int = 503
    message: str = "The scripted engine refuses."
    code: str | None = None
    retry_after: int = 1


class Reply:
    """Texts and other steps in order, with `delay` seconds before each word."""

    def __init__(self, *steps, delay=0.0, cached_tokens=0):
        self.steps = [
            part for step in steps for part in (words(step) if isinstance(step, str) else [step])
        ]
        self.delay = delay
        self.cached_tokens = cached_tokens

    def after(self, said):
        """The steps that follow `said`, if the reply begins with it; or else all of them."""
        if not "".join(step for step in self.steps if isinstance(step, str)).startswith(said):
            return list(self.steps)
        steps, left = deque(self.steps), len(said)
        while left > 0:
            step = steps.popleft()
            if isinstance(step, str):
                if step[left:]:
                    steps.appendleft(step[left:])
                left -= len(step)
        return list(steps)


IMAGE_TOKENS = 3000  # so that the default context holds two


def words(text):
    return re.findall(r"\S+\s*|\s+", text)


def undated(text):
    return re.sub(r"\n\nYou know the current date: today is [^\n]+ \(time zone: \S+\)\.$", "", text)


def without_date(body):
    """Also without the system message, if that was only there to tell the date."""
    first, *rest = body.get("messages") or [{}]
    if not isinstance(told := first.get("content"), str) or undated(told) == told:
        return body
    system = {"role": first["role"], "content": undated(told)}
    is_needed = system["content"] != "You are a helpful assistant."
    return body | {"messages": [system, *rest] if is_needed else rest}


def tokens_of(body):
    if "messages" in body:
        messages = [Message.model_validate(message) for message in body["messages"]]
        pieces = [piece for m in messages for piece in [f"<{m.role}>", *words(m.text)]]
        images = sum(part.type == "image_url" for m in messages for part in m.parts)
        pieces += ["<image>"] * images * IMAGE_TOKENS
    else:
        pieces = words(str(body["prompt"]))
    return [zlib.crc32(piece.encode(errors="replace")) % 49152 for piece in pieces]


class ScriptedEngine:
    """Answers with the scripted replies in order, and then with `default`.

    A reply is a `Reply`, a string, a `Refusal`, `Raw`, or a function from the request's body to
    one of those. A request to continue a message gets the rest of the reply that began with that
    text. A request with `max_tokens=0` uses up no reply.
    """

    def __init__(self, default="Hello from the scripted engine.", context=8192, port=0, key=None):
        self.default = default
        self.context = context
        self.model = "scripted"
        self.reads_images = False
        self.keeps_date = False
        self.card = {}  # further fields of its model's card
        self.key = key
        self.port = port
        self.not_ready = None  # a reason here makes every route answer 503
        self.stats = None  # a function here answers /stats
        self.requests = []  # the bodies of completion requests
        self.counted = deque(maxlen=16)  # the latest bodies of /tokenize
        self.disconnects = []  # those whose client left before the end
        self.active = 0
        self._script = deque()
        self._given = deque(maxlen=256)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def script(self, *replies):
        self._script.extend(replies)

    def reset(self):
        self.reads_images, self.keeps_date, self.card = False, False, {}
        for record in (self._script, self._given, self.requests, self.disconnects):
            record.clear()
        self.not_ready = self.stats = None

    def start(self):
        """Listen, on the same port as before if it was stopped."""
        listener = socket.create_server(("127.0.0.1", self.port), backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        routes = [Route("/{path:path}", self._answer, methods=["GET", "POST"])]
        config = uvicorn.Config(
            Starlette(routes=routes), log_config=None, lifespan="off", ws="none", access_log=False
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started, "the scripted engine to listen")
        return self

    def stop(self):
        """Go away at once, cutting every stream."""
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(DEADLINE)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    async def _answer(self, request):
        path = request.url.path
        if self.not_ready:
            return _refuse(Refusal(503, self.not_ready, "not_ready"))
        if path == "/health":
            return JSONResponse({"status": "ok"})
        if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
            return _refuse(Refusal(401, "Wrong key."))
        if path == "/v1/models":
            card = {"id": self.model, "object": "model", "created": 0, "owned_by": "hearth"}
            card |= {"max_model_len": self.context, "reads_images": self.reads_images}
            return JSONResponse({"object": "list", "data": [card | self.card]})
        if path == "/stats" and self.stats:
            return JSONResponse(self.stats())
        if path == "/tokenize":
            self.counted.append(body := await self._body(request))
            tokens = tokens_of(body)
            counts = {"count": len(tokens), "max_model_len": self.context}
            return JSONResponse({"tokens": tokens} | counts)
        if path in ("/v1/chat/completions", "/v1/completions"):
            return await self._complete(request, await self._body(request))
        return _refuse(Refusal(404, f"There is no {path}."))

    async def _body(self, request):
        body = await request.json()
        return body if self.keeps_date else without_date(body)

    def _choose(self, body):
        """The reply to a request, and its steps that are still to come."""
        said = body["messages"][-1]["content"] if body.get("continue_final_message") else ""
        begun = [reply for reply in self._given if reply.after(said) != reply.steps] if said else []
        if _limit(body) == 0:
            reply = Reply()
        elif self._script:
            reply = self._script.popleft()
        else:
            reply = begun[-1] if begun else self.default
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, Refusal | Raw):
            return reply, []
        reply = Reply(reply) if isinstance(reply, str) else reply
        self._given.append(reply)
        return reply, reply.after(said)

    async def _complete(self, request, body):
        self.requests.append(body)
        if len(tokens_of(body)) + (_limit(body) or 0) > self.context:
            message = f"This model's context length is {self.context} tokens."
            return _refuse(Refusal(400, message, "context_length_exceeded"))
        reply, steps = self._choose(body)
        if isinstance(reply, Refusal):
            return _refuse(reply)
        if isinstance(reply, Raw):
            return await _send_raw(request, reply)
        answer = _Answer(self.model, body, reply)
        if body.get("stream"):
            return StreamingResponse(self._play(answer, steps), media_type="text/event-stream")

        async def play_through():
            async for _ in self._play(answer, steps):
                pass

        tasks = [asyncio.create_task(work) for work in (play_through(), request.receive())]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        return JSONResponse(answer.whole()) if answer.reason else _refuse(Refusal(503))

    async def _play(self, answer, steps):
        self.active += 1
        try:
            reason = "length" if _limit(answer.body) == 0 else "stop"
            for step in steps:
                if isinstance(step, Gate):
                    step.reached = True
                    while not step.is_open:
                        await asyncio.sleep(0.01)
                elif isinstance(step, Break):
                    if not step.spent:
                        step.spent = True
                        return
                elif isinstance(step, Fail):
                    yield _event(error_body(500, step.message))
                    return
                elif isinstance(step, End):
                    reason = step.reason
                    break
                elif isinstance(step, Queued):
                    progress = vars(step) | {"prompt_tokens": len(tokens_of(answer.body))}
                    yield PROGRESS_COMMENT + json.dumps(progress).encode() + b"\n\n"
                elif len(answer.words) == _limit(answer.body):
                    reason = "length"
                    break
                else:
                    await asyncio.sleep(answer.reply.delay)
                    yield answer.add(step)
            yield answer.finish(reason)
        except (asyncio.CancelledError, GeneratorExit):
            if not answer.reason:
                self.disconnects.append(answer.body)
            raise
        finally:
            self.active -= 1


class _Answer:
    """One reply in the protocol's shapes."""

    def __init__(self, model, body, reply):
        self.body, self.reply = body, reply
        self.head = {"id": "chatcmpl-scripted", "created": int(time.time()), "model": model}
        self.is_chat = "messages" in body
        self.words, self.calls, self.reason = [], [], None

    def add(self, step):
        if isinstance(step, str):
            self.words.append(step)
            return self._chunk({"content": step})
        index = len(self.calls)
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        self.calls.append({"id": f"call_{index}", "type": "function", "function": function})
        return self._chunk({"tool_calls": [self.calls[-1] | {"index": index}]})

    def finish(self, reason):
        self.reason = "tool_calls" if self.calls else reason
        events = self._chunk({})
        if (self.body.get("stream_options") or {}).get("include_usage"):
            events += _event(self._wrap([], "chat.completion.chunk") | self._usage())
        return events + b"data: [DONE]\n\n"

    def whole(self):
        text = "".join(self.words)
        message = {"role": "assistant", "content": text, "refusal": None}
        message |= {"tool_calls": self.calls} if self.calls else {}
        choice = {"message": message} if self.is_chat else {"text": text}
        return self._wrap([choice], "chat.completion") | self._usage()

    def _chunk(self, delta):
        choice = {"delta": delta} if self.is_chat else {"text": delta.get("content", "")}
        return _event(self._wrap([choice], "chat.completion.chunk"))

    def _wrap(self, choices, kind):
        rest = {"index": 0, "logprobs": None, "finish_reason": self.reason}
        kind = kind if self.is_chat else "text_completion"
        return self.head | {"object": kind, "choices": [choice | rest for choice in choices]}

    def _usage(self):
        prompt, completion = len(tokens_of(self.body)), len(self.words)
        usage = {"prompt_tokens": prompt, "completion_tokens": completion}
        details = {"prompt_tokens_details": {"cached_tokens": self.reply.cached_tokens}}
        return {"usage": usage | {"total_tokens": prompt + completion} | details}


def _limit(body):
    return body.get("max_completion_tokens", body.get("max_tokens"))


def _event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


async def _send_raw(request, raw):
    async def pieces():
        yield raw.body
        while raw.forever is not None:
            await asyncio.sleep(0.02)
            yield raw.forever

    if raw.status is None:
        await request.receive()  # until the client leaves
    return StreamingResponse(pieces(), raw.status or 200, raw.headers)


def _refuse(refusal):
    headers = {"retry-after": str(refusal.retry_after)} if refusal.status == 429 else {}
    body = error_body(refusal.status, refusal.message, code=refusal.code)
    return JSONResponse(body, refusal.status, headers)


def main():
    parser = argparse.ArgumentParser(description="An engine that always gives the same reply.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--text", default="Hello from the scripted engine.")
    parser.add_argument("--delay", type=float, default=0.0, help="seconds before each word")
    parser.add_argument("--context", type=int, default=8192)
    arguments = parser.parse_args()
    reply = Reply(arguments.text, delay=arguments.delay)
    with ScriptedEngine(reply, arguments.context, arguments.port) as engine:
        print(engine.url, flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
