"""The five workloads on which the engine meets its peer.

- `prefill` counts the uncached prompt tokens over the time to the first token.
- `decode` and `deep` count the tokens after the first, over their time.
- `batch` and `team` count reply tokens over the whole time.
"""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.engine.client import Client, Reply, concurrently, whole_time
from benchmarks.engine.prompts import Prompts, chat, follow_up


@dataclass(frozen=True)
class Work:
    """What was timed, and the least that any engine would have had to do in that time."""

    tokens: int
    seconds: float
    rows: int  # tokens through the layers
    passes: int  # readings of the weights, one after another
    attended: int = 0  # tokens of KV read, where that counts beside the weights

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


def prefill(client: Client, prompts: Prompts) -> Work:
    reply = client.chat(prompts.long_chat(512), 1)
    return Work(reply.tokens_read, reply.ended - reply.sent, rows=reply.tokens_read, passes=1)


def decode(client: Client, prompts: Prompts) -> Work:
    return after_first_token(client.chat(prompts.short_chat(), 96))


def deep(client: Client, prompts: Prompts) -> Work:
    return after_first_token(client.chat(prompts.long_chat(2000), 96))


def batch(client: Client, prompts: Prompts) -> Work:
    chats = [prompts.short_chat() for _ in range(16)]
    replies = concurrently(lambda messages: client.chat(messages, 96), chats, streams=16)
    tokens = sum(reply.tokens for reply in replies)
    read = sum(reply.tokens_read for reply in replies)
    return Work(tokens, whole_time(replies), rows=read + tokens, passes=96)


def team(client: Client, prompts: Prompts) -> Work:
    system = prompts.prose(400)

    def converse(questions: list[str]) -> list[Reply]:
        messages = chat(system, questions[0])
        replies = [client.chat(messages, 64)]
        for question in questions[1:]:
            messages = follow_up(messages, replies[-1].text, question)
            replies.append(client.chat(messages, 64))
        return replies

    people = [[prompts.question() for _ in range(3)] for _ in range(8)]
    conversations = concurrently(converse, people, streams=8)
    replies = [reply for conversation in conversations for reply in conversation]
    own_tokens = sum(last.prompt_tokens + last.tokens - 400 for *_, last in conversations)
    tokens = sum(reply.tokens for reply in replies)
    return Work(tokens, whole_time(replies), rows=400 + own_tokens, passes=3 * 64)


def after_first_token(reply: Reply) -> Work:
    steps = reply.tokens - 1
    attended = steps * (reply.prompt_tokens + steps // 2)
    return Work(steps, reply.ended - reply.first, rows=steps, passes=steps, attended=attended)


def warm_up(client: Client, prompts: Prompts) -> None:
    """Touches the weights, and the paths for a prompt, a batch and a lone stream."""
    chats = [prompts.short_chat() for _ in range(2)]
    concurrently(lambda messages: client.chat(messages, 4), chats, streams=2)
    client.chat(prompts.short_chat(), 8)


WORKLOADS: dict[str, Callable[[Client, Prompts], Work]] = {
    workload.__name__: workload for workload in (prefill, decode, deep, batch, team)
}
