"""Appending the tokens that a schema forces, against masking and sampling each of them.

It times three replies to a schema of seven long keys, prompt included.
"""

import json
from collections.abc import Iterator

from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench
from benchmarks.engine.client import Client, whole_time
from benchmarks.engine.prompts import chat
from benchmarks.engine.results import Result

PROPERTIES = {
    "name_of_the_person_mentioned": {"type": "string", "maxLength": 20},
    "occupation_of_the_person_mentioned": {"type": "string", "maxLength": 20},
    "object_that_was_handled": {"type": "string", "maxLength": 20},
    "place_where_the_event_happened": {"type": "string", "maxLength": 20},
    "estimated_age_in_whole_years": {"type": "integer", "minimum": 0, "maximum": 120},
    "overall_tone_of_the_sentence": {"enum": ["positive", "neutral", "negative"]},
    "requires_review_by_a_supervisor": {"type": "boolean"},
}
SCHEMA = {
    "type": "object",
    "properties": PROPERTIES,
    "required": list(PROPERTIES),
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "event", "schema": SCHEMA}}


def measure(bench: Bench) -> Iterator[Result]:
    def seconds_a_reply(client: Client, seed: int) -> float:
        prompts = bench.prompts(seed)
        chats = [chat("Describe the event as JSON.", prompts.prose(16)) for _ in range(3)]
        replies = [client.chat(c, 400, ignore_eos=False, response_format=FORMAT) for c in chats]
        for reply in replies:
            try:
                json.loads(reply.text)
            except ValueError:
                raise BenchmarkError(f"A reply is not whole JSON: {reply.text}") from None
        return whole_time(replies) / len(replies)

    with bench.engine() as forwarding, bench.engine("--no-fast-forward") as masking:
        clients = {"masking": masking, "forwarding": forwarding}
        for client in clients.values():  # a server's first grammar also indexes the vocabulary
            client.chat(bench.prompts().short_chat(), 4, ignore_eos=False, response_format=FORMAT)
        yield bench.result("grammar", "", bench.alternate(clients, seconds_a_reply))
