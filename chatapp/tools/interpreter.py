"""Python as a tool, and behind the Run button."""

import asyncio
import functools
import json
import logging
import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import PurePath
from weakref import WeakValueDictionary

from django.conf import settings

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.base.text import storable
from chatapp.knowledge import access, files
from chatapp.knowledge.models import File
from chatapp.tools import asking
from chatapp.tools.sandbox import folder, running, selftest
from chatapp.tools.tool import Arguments, Tool, ToolContext, ToolOutput, function_of_one
from inference.protocol import ChatRequest, Message

logger = logging.getLogger(__name__)

MAX_CODE = 100_000  # characters
_MAX_FILES = 50
_MAX_BYTES = 500 * running.MB  # of those files
_FENCE = re.compile(r"^```(?:python3?|py)?[ \t]*\r?\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)

_pool = ThreadPoolExecutor(max_workers=2, thread_name_prefix="python")
_one_each: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()  # by person


class Interpreter(Tool):
    function = function_of_one(
        "python",
        "Run Python with numpy, pandas and matplotlib, and no network. The chat's files are in "
        "its folder. What it prints comes back, and the user sees its plots and new files.",
        "code",
        "A whole program. Nothing is kept between runs but files.",
    )
    title = "Python"
    summary = "Analyse files, draw charts"
    tries = 3

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        return await run(context.user, arguments["code"], await query(_files_of, context))

    def arguments_in(self, context: ToolContext) -> Arguments | None:
        """Only code that comes with no more than a word like "Run this:"."""
        block = _FENCE.search(context.question)
        is_alone = block and len(context.question) - len(block[0]) < len(
            "Please run this code:\n\n\n"
        )
        return {"code": block[1]} if block and is_alone else None

    async def ask(self, request: ChatRequest, context: ToolContext) -> None:
        """Small models write far worse code inside a JSON string than in a block."""
        names = ", ".join(map(repr, _by_name(await query(_files_of, context))))
        task = "Correct the program." if context.earlier else "Do this with a short Python program."
        words = [task, "It must print its result. It may use numpy, pandas and matplotlib."]
        words += [f"These files are in its folder: {names}."] if names else []
        request.messages = asking.followed_by(request.messages, " ".join(words))
        request.messages.append(Message(role="assistant", content="```python\n"))
        request.continue_final_message, request.stop = True, ["\n```"]

    def as_json(self, answer: str) -> str:
        block = _FENCE.search(answer)
        return json.dumps({"code": (block[1] if block else answer).strip()})


@functools.cache
def tested() -> Future[str]:
    """Why Python is off, or "". The first call starts the test."""
    return _pool.submit(_test)


async def run(user: User, code: str, given: Sequence[File]) -> ToolOutput:
    """A person's runs take turns, so that nobody fills the pool. Cancelling ends the process."""
    named, cancelled = _by_name(given), threading.Event()
    async with _one_each.setdefault(user.pk, asyncio.Lock()):
        try:
            result = await asyncio.wrap_future(_pool.submit(_run, code, named, cancelled))
        finally:
            cancelled.set()
    made = f"Files made, which the user sees: {', '.join(result.files)}" if result.files else ""
    text = "\n".join(filter(None, [result.output.rstrip(), result.fault, made]))
    return ToolOutput(
        storable(text) or "It ran, and printed nothing.",
        failed=bool(result.fault),
        files=result.files,
        read_file_ids=[file.id for file in named.values()],
    )


def _test() -> str:
    folder.remove_abandoned()
    if fault := selftest.fault(settings.CONFIG.data):
        logger.warning("The Python tool is off. %s", fault)
    return fault


def _run(code: str, named: dict[str, File], cancelled: threading.Event) -> running.Run:
    if fault := tested().result():
        return running.Run("", f"Python is off. {fault}", {})
    with ExitStack() as stack:
        paths = {name: stack.enter_context(files.on_disk(file)) for name, file in named.items()}
        return running.run(code, paths, cancelled=cancelled)


def _files_of(context: ToolContext) -> list[File]:
    ids = [made.file_id for step in context.earlier for made in step.files if made.file_id]
    given = access.of_chat(context.user, context.leaf) if context.leaf else []
    ids += [] if context.leaf else context.file_ids
    return [*given, *access.files(context.user).filter(id__in=ids).order_by("created_at")]


def _by_name(given: Sequence[File]) -> dict[str, File]:
    """The newest first, as many as fit. An older file of the same name gets a number."""
    named: dict[str, File] = {}
    room = _MAX_BYTES
    for file in reversed(given):
        if len(named) < _MAX_FILES and file.size <= room:
            path = PurePath(file.name.replace("/", "_").lstrip(".") or "file")
            stem, suffix = (
                part.encode()[:100].decode(errors="ignore") for part in (path.stem, path.suffix)
            )
            names = (
                f"{stem}{f' ({n})' if n > 1 else ''}{suffix}" for n in range(1, _MAX_FILES + 1)
            )
            named[next(name for name in names if name not in named)] = file
            room -= file.size
    return named
