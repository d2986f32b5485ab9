"""Hot conversation state, which web processes share through Redis: the exact length of a prompt.

A reply builds the same prompt again when it is regenerated, continued, taken up by another process
or back from a tool, and the engine then need not tokenize the whole conversation for it. A key is
a keyed hash of the prompt, so it is never stale and Redis holds no text. Any of it may be lost.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from django.conf import settings
from django.utils.crypto import salted_hmac
from redis import RedisError

from chatapp.base import outages, shared_redis
from chatapp.history.prompt import PromptMessage, PromptRequest

logger = logging.getLogger(__name__)

_KEPT_SECONDS = 600


async def length(
    request: PromptRequest, messages: Sequence[PromptMessage], count: Callable[[], Awaitable[int]]
) -> int:
    """The length that was counted lately for this prompt, or else what `count` gives."""
    if not settings.CONFIG.redis_url or "redis" in outages.current():
        return await count()
    model = request.model
    identity = repr((request.user.pk, model.id, model.server, model.reasoning_effort, messages))
    key = f"prompt:{salted_hmac(__name__, identity, algorithm='sha256').hexdigest()}"
    if isinstance(known := await _ask(lambda: shared_redis.client().get(key)), bytes):
        return int(known)
    counted = await count()
    await _ask(lambda: shared_redis.client().set(key, counted, ex=_KEPT_SECONDS))
    return counted


async def _ask(call: Callable[[], object]) -> object:
    try:
        return await asyncio.to_thread(call)
    except RedisError as error:
        logger.debug("Hot state is out of reach: %s", error)  # the watch reports the outage
        return None
