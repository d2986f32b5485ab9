"""A turn's searches, off the event loop."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from chatapp.base import outages
from chatapp.base.errors import SearchDownError
from chatapp.knowledge import search
from chatapp.knowledge.models import File
from retrieval.terms import has_question_mark

# A search may wait for a model to load, which must not take the database's threads.
_searching = ThreadPoolExecutor(max_workers=4, thread_name_prefix="search")

# The match, or else the reranker's log-odds, from which a hit is taken for the answer. A task such
# as "Summarise chapter 2" matches its heading well, so what is not a question needs more.
_FOR_A_QUESTION, _FOR_OTHERS = (1.0, -3.0), (1.4, 0.0)


def answers(hit: search.Hit, message: str) -> bool:
    match, fit = _FOR_A_QUESTION if has_question_mark(message) else _FOR_OTHERS
    return hit.match >= match or (hit.fit is not None and hit.fit >= fit)


async def find(queries: Sequence[str], files: Sequence[File]) -> list[search.Hit] | None:
    """None if the index is down. The reply then goes on without it, and says so."""
    if not files:
        return []
    distinct = list(dict.fromkeys(filter(None, queries)))
    file_ids = [file.pk for file in files]
    return await asyncio.get_running_loop().run_in_executor(_searching, _find, distinct, file_ids)


def _find(queries: Sequence[str], file_ids: Sequence[str]) -> list[search.Hit] | None:
    try:
        if "search" in outages.current():  # rather than wait for a timeout each time
            return None
        return search.relevant(queries, file_ids)
    except SearchDownError as error:
        outages.report("search", error)
        return None
    finally:
        connection.close()
