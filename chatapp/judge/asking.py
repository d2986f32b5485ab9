"""One question to one model, read from the probabilities of a single token."""

import math
from collections.abc import Sequence

from chatapp.judge.question import Material, Question
from chatapp.llm import salt
from inference.client import EngineClient
from inference.protocol import NO_THINKING, ChatRequest

_ONE_TOKEN = {
    "max_tokens": 1,
    "temperature": 0,
    "logprobs": True,
    "top_logprobs": 20,
    "chat_template_kwargs": NO_THINKING,
}
_CERTAIN = 10.0  # the log-odds of a bare word, from a server that gives no probabilities


async def log_odds(
    client: EngineClient,
    model: str,
    question: Question,
    material: Material,
    *,
    cache_salt: str | None = None,
    priority: int = 0,
) -> float | None:
    """Of yes against no. None if the model means to say neither."""
    request = ChatRequest(
        model=model,
        messages=question.messages(material),
        priority=priority or None,
        cache_salt=cache_salt,
        cache_salt_from=await salt.start(client, model, question.instruction),
        cache_spill=False,  # it may be from a temporary chat
    )
    return await log_odds_after(client, request)


async def log_odds_after(client: EngineClient, request: ChatRequest) -> float | None:
    """For a request whose messages end with the question."""
    choice = (await client.chat(request.model_copy(update=_ONE_TOKEN))).choices[0]
    if not (choice.logprobs and choice.logprobs.content):
        return {"yes": _CERTAIN, "no": -_CERTAIN}.get(_word(choice.message.text))
    likeliest = choice.logprobs.content[0].top_logprobs
    return _odds([(_word(each.token), each.logprob) for each in likeliest])


def _word(token: str) -> str:
    return token.strip().rstrip(".").lower()


def _odds(likeliest: Sequence[tuple[str, float]]) -> float | None:
    yes, no = ([value for word, value in likeliest if word == each] for each in ("yes", "no"))
    if not yes and not no:
        return None
    unlisted = [min(value for _, value in likeliest)]  # at most this likely
    return _together(yes or unlisted) - _together(no or unlisted)


def _together(logprobs: Sequence[float]) -> float:
    top = max(logprobs)
    return top + math.log(sum(math.exp(each - top) for each in logprobs))
