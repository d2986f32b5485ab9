"""The share of prompt tokens that come from the cache: one engine, and two replicas on Ray.

Each set-up gets the same conversations, and every engine the same KV cache, with no spilling.
"""

import argparse
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import httpx
from tokenizers import Tokenizer

from benchmarks.engine.prompts import Prompts, chat, follow_up
from inference.hub import model_folder
from inference.protocol import ChatCompletion
from tests.support.cluster import KEY, ClusterProcess
from tests.support.engines import SMALL_MODEL, EngineProcess

SYSTEM_TOKENS, MESSAGE_TOKENS, REPLY_TOKENS = 64, 40, 12


@dataclass(frozen=True)
class Script:
    person: str
    system: str
    messages: list[str]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--conversations", type=int, default=24, help="two for each person")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--at-once", type=int, default=8)
    parser.add_argument("--kv-tokens", type=int, default=16384)
    flags = parser.parse_args()
    scripts = write_scripts(flags.conversations, flags.turns)
    engine = ["--threads=1", f"--kv-tokens={flags.kv_tokens}", "--spill-mb=0"]
    setups = {
        "one engine": EngineProcess(*engine),
        "two replicas, by prefix": ClusterProcess(*engine),
        "two replicas, at random": ClusterProcess(*engine, "--random-routing"),
    }
    rates = []
    for name, setup in setups.items():
        key = {"authorization": f"Bearer {KEY}"}
        with (
            setup,
            httpx.Client(base_url=setup.url, headers=key, timeout=600, trust_env=False) as http,
        ):
            with ThreadPoolExecutor(flags.at_once) as people:
                counts = list(people.map(partial(converse, http), scripts))
            stats = http.get("/stats").json()
        cached, prompt = map(sum, zip(*counts, strict=True))
        rates.append(cached / prompt)
        computed = " + ".join(str(r["computed_tokens"]) for r in stats.get("replicas", [stats]))
        print(
            f"{name}: {cached} of {prompt} prompt tokens cached, {rates[-1]:.1%}, which is "
            f"{rates[-1] / rates[0]:.1%} of one engine's rate; {computed} tokens computed",
            flush=True,
        )


def write_scripts(conversations: int, turns: int) -> list[Script]:
    tokenizer = Tokenizer.from_file(str(model_folder(SMALL_MODEL) / "tokenizer.json"))
    prose = Prompts(tokenizer, seed=1).prose
    system = prose(SYSTEM_TOKENS)
    scripts = [
        Script(f"person {number // 2}", system, [prose(MESSAGE_TOKENS) for _ in range(turns)])
        for number in range(conversations)
    ]
    random.Random(1).shuffle(scripts)
    return scripts


def converse(http: httpx.Client, script: Script) -> tuple[int, int]:
    """Cached and all prompt tokens. As in the app, only the system prompt is unsalted."""
    messages, reply, cached, prompt = chat(script.system, script.messages[0]), "", 0, 0
    for turn, text in enumerate(script.messages):
        messages = follow_up(messages, reply, text) if turn else messages
        body = {"messages": messages, "max_tokens": REPLY_TOKENS, "temperature": 0}
        salt = {"cache_salt": script.person, "cache_salt_from": SYSTEM_TOKENS}
        response = http.post("/v1/chat/completions", json=body | salt).raise_for_status()
        answer = ChatCompletion.model_validate_json(response.content)
        assert answer.usage
        reply = answer.choices[0].message.text
        cached, prompt = cached + answer.usage.cached_tokens, prompt + answer.usage.prompt_tokens
    return cached, prompt


if __name__ == "__main__":
    main()
