"""Where a prompt stops being the operator's, and so stops being shared in the engine's cache."""

from weakref import WeakKeyDictionary

from inference.client import BadRequestError, EngineClient

_KEPT = 64

_starts: WeakKeyDictionary[EngineClient, dict[tuple[str, str], int]] = WeakKeyDictionary()


async def start(client: EngineClient, model: str, system_prompt: str) -> int | None:
    """`cache_salt_from`, for a system message that begins with `system_prompt`. None salts all."""
    if not system_prompt or client.external:
        return None
    known, key = _starts.setdefault(client, {}), (model, system_prompt)
    if key not in known:
        try:
            position = await client.salt_start(system_prompt, model=model)
        except BadRequestError:  # a server without a tokenizer
            position = 0
        if len(known) >= _KEPT:
            known.clear()
        known[key] = position
    return known[key] or None
