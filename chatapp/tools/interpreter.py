"""Python as a tool, and behind the Run button."""

import asyncio
import functools
import json
import logging
import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import connection

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.base.text import counted, storable
from chatapp.tools import asking, program_files
from chatapp.tools.program_files import Inputs
from chatapp.tools.sandbox import folder, running, selftest
from chatapp.tools.tool import Arguments, Tool, ToolContext, ToolOutput, function_of_one
from inference.protocol import ChatRequest, Message

logger = logging.getLogger(__name__)

MAX_CODE = 100_000  # characters
MOST_NAMES = 20  # that a model is told
_FENCE = re.compile(r"^```(?:python3?|py)?[ \t]*\r?\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)

_pool = ThreadPoolExecutor(max_workers=2, thread_name_prefix="python")
_one_each: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()  # by person


class Interpreter(Tool):
    function = function_of_one(
        "python",
        "Run Python with numpy, pandas and matplotlib, offline. The chat's files are in its "
        "folder, with their tables as CSVs. The user sees its plots and new files.",
        "code",
        "A whole program that prints its result",
    )
    title = "Python"
    summary = "Analyse files, draw charts"
    purpose = (
        "Computes hashes, date differences and statistics, draws charts, makes files, runs code"
    )
    examples = (
        "Draw a chart of these figures.",
        "Make a pie chart of the votes: red 45, green 120, blue 80.",
        "Plot visitors per month as a bar graph: May 310, June 420, July 95.",
        "Plot the curve of this function.",
        "Run this code and show me its output.",
        "Use Python to work it out.",
        "What is the SHA-256 hash of this text?",
        "Encode this string in Base64.",
        "How many days lie between 2021-02-11 and 2024-08-30?",
        "On which day of the week was 9 May 1987?",
        "Work out the median and the standard deviation of this column of the spreadsheet.",
        "Sort the rows and save them as a CSV file that I can download.",
        "Is 982451653 a prime number?",
        "Simulate it ten thousand times with random numbers.",
    )
    tries = 3

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        given = await query(program_files.of_turn, context, arguments["code"])
        if not context.is_temporary:
            await query(program_files.note_reading, context.reply_id, given.file_ids)
        return await run(context.user, arguments["code"], given)

    def arguments_in(self, context: ToolContext) -> Arguments | None:
        """Only code that comes with no more than a word like "Run this:"."""
        block = _FENCE.search(context.question)
        is_alone = block and len(context.question) - len(block[0]) < len(
            "Please run this code:\n\n\n"
        )
        return {"code": block[1]} if block and is_alone else None

    async def ask(self, request: ChatRequest, context: ToolContext) -> None:
        """Small models write far worse code inside a JSON string than in a block."""
        names = _listed(await query(program_files.of_turn, context))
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


async def run(user: User, code: str, given: Inputs) -> ToolOutput:
    """A person's runs take turns, so that nobody fills the pool. Cancelling ends the process."""
    cancelled = threading.Event()
    async with _one_each.setdefault(user.pk, asyncio.Lock()):
        try:
            result = await asyncio.wrap_future(_pool.submit(_run, code, given, cancelled))
        finally:
            cancelled.set()
    made = f"Files made, which the user sees: {', '.join(result.files)}" if result.files else ""
    is_lost = result.fault and "FileNotFoundError" in result.output + result.fault
    there = f"The files in its folder: {_listed(given) or 'none'}." if is_lost else ""
    unseen = given.left_over
    limit = f"{counted(unseen, 'more file')} did not fit in its folder." if unseen else ""
    text = "\n".join(filter(None, [result.output.rstrip(), result.fault, made, there, limit]))
    return ToolOutput(
        storable(text) or "It ran, and printed nothing.",
        failed=bool(result.fault),
        files=result.files,
        read_file_ids=given.file_ids,
    )


def _listed(given: Inputs) -> str:
    named = given.named
    more = [f"and {len(named) - MOST_NAMES} more"] if len(named) > MOST_NAMES else []
    return ", ".join([*map(repr, list(named)[:MOST_NAMES]), *more])


def _test() -> str:
    folder.remove_abandoned()
    if fault := selftest.fault(settings.CONFIG.data):
        logger.warning("The Python tool is off. %s", fault)
    return fault


def _run(code: str, given: Inputs, cancelled: threading.Event) -> running.Run:
    if fault := tested().result():
        return running.Run("", f"Python is off. {fault}", {})
    try:
        with program_files.on_disk(given) as paths:
            return running.run(code, paths, cancelled=cancelled)
    finally:
        connection.close()
