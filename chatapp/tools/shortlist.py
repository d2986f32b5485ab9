"""The tools that a message may need, found without a model, so that most messages wait for none.

A tool is listed if the message is more like one of its examples than like any ordinary request.
The examples are model-written. The embedder is multilingual, so they serve every language.
"""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from chatapp.llm import embedder
from chatapp.tools.tool import Tool, ToolContext
from retrieval.embedder import EmbedderUnavailableError, Vectors

logger = logging.getLogger(__name__)

_MOST = 4
_MARGIN = 0.02  # of cosine; a message that is like nothing here needs no tool
_KEPT = 2000  # lists of examples
_SECONDS = 0.5  # for the vector of a message that moderation has not embedded whole
_ORDINARY = (
    "Hello, how are you?",
    "Thanks, that helps.",
    "Tell me more about that.",
    "What is the capital of Kenya?",
    "Who painted The Night Watch?",
    "When did the Roman Empire fall?",
    "Explain how vaccines work.",
    "Why do leaves change colour?",
    "What does this word mean?",
    "How do you say this in French?",
    "What is the difference between a virus and a bacterium?",
    "Recommend a good novel.",
    "Give me advice on a difficult colleague.",
    "How much sleep do I need?",
    "Give me a recipe for lentil soup.",
    "Plan a weekend in Rome.",
    "Write a polite email to a customer.",
    "Write a short story about a fox.",
    "Pretend that you are a pirate.",
    "Make this paragraph shorter and correct its grammar.",
    "Summarise this document.",
    "Compare these two contracts.",
    "Extract the names from this text as JSON.",
    "How many days of leave does our policy give?",
    "What is in this picture?",
    "Write a Python function that reverses a list.",
    "Write a program in Java that finds the largest number in an array.",
    "Build a web page with a form.",
    "Why does my code throw an error?",
    "How does a hash table work?",
    "What is 48 times 365?",
    "How much is 73904 multiplied by 2816?",
    "Find the area of this triangle.",
    "What is 12% of 850?",
    "Solve the equation 3x + 5 = 20.",
    "What is the probability of throwing two sixes?",
    "Mia has 24 apples and gives a third to her brother. How many does she have left?",
    "A worker earns $18 an hour for 6 hours a day. How much does he earn in 5 days?",
    "A train covers 120 km in 2 hours. How long does it take for 300 km?",
    "Ben is twice as old as Ann was 4 years ago. How old is he?",
    "What is today's date?",
)

_vectors: dict[tuple[str, ...], Future[Vectors]] = {}


def prepare(examples: Iterable[Sequence[str]]) -> list[Future[Vectors]]:
    """Begin to embed those that are new, after the ordinary requests. It never waits."""
    if len(_vectors) > _KEPT:
        _vectors.clear()
    pending = []
    for texts in map(tuple, [_ORDINARY, *examples]):
        known = _vectors.get(texts)
        if known is None or (known.done() and known.exception()):
            known = _vectors[texts] = embedder.default.submit(texts, background=True)
        pending.append(known)
    return pending


async def for_message(tools: Iterable[Tool], context: ToolContext) -> list[Tool]:
    """The likeliest first."""
    tools = list(tools)
    if named := [tool for tool in tools if tool.is_called_for(context)]:
        return named
    try:
        return await by_meaning(tools, context.question)
    except (EmbedderUnavailableError, TimeoutError) as error:
        logger.info("No tool was considered: %r", error)
        return []


async def by_meaning(tools: Sequence[Tool], message: str) -> list[Tool]:
    """Of those whose examples are embedded by now."""
    if not (tools := [tool for tool in tools if tool.examples]) or not message.strip():
        return []
    ordinary, *examples = (
        each.result() if each.done() else None for each in prepare(tool.examples for tool in tools)
    )
    if ordinary is None:
        return []
    pending = asyncio.wrap_future(embedder.default.submit_cached(message))
    asked = (await asyncio.wait_for(pending, _SECONDS))[0]
    scores = {
        tool: (vectors @ asked).max()
        for tool, vectors in zip(tools, examples, strict=True)
        if vectors is not None
    }
    least = (ordinary @ asked).max() + _MARGIN
    likely = (tool for tool, score in scores.items() if score > least)
    return sorted(likely, key=scores.__getitem__, reverse=True)[:_MOST]
