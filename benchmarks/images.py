"""What an image costs the engine, and its other streams: python -m benchmarks.images PHOTO"""

import argparse
import base64
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import httpx

from benchmarks.engine.servers import serving

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
FOLLOW_UP = [
    {"role": "assistant", "content": "It is a photograph."},
    {"role": "user", "content": "What is in the background?"},
]


def asking(photo: bytes, detail: str) -> dict[str, Any]:
    image = {"url": f"data:image/jpeg;base64,{base64.b64encode(photo).decode()}", "detail": detail}
    question = {"type": "text", "text": "What is this?"}
    return {"role": "user", "content": [{"type": "image_url", "image_url": image}, question]}


def first_token(http: httpx.Client, messages: list[dict[str, Any]], salt: str) -> tuple[float, int]:
    """Seconds, and the prompt's tokens."""
    began, body = time.perf_counter(), {"messages": messages, "max_tokens": 1, "cache_salt": salt}
    usage = http.post("/v1/chat/completions", json=body).raise_for_status().json()["usage"]
    return time.perf_counter() - began, usage["prompt_tokens"]


def stream(http: httpx.Client, tokens: int) -> str:
    body = {"prompt": "Once upon a time", "max_tokens": tokens, "ignore_eos": True, "seed": 1}
    with http.stream("POST", "/v1/completions", json=body | {"stream": True}) as response:
        times = [time.perf_counter() for line in response.iter_lines() if line]
    longest = max(later - earlier for earlier, later in pairwise(times))
    return f"{tokens / (times[-1] - times[0]):.0f} tokens/s, longest pause {1000 * longest:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--runs", type=int, default=3)
    flags = parser.parse_args()
    photo = flags.photo.read_bytes()
    command = [sys.executable, "-m", "inference.server", "--model", flags.model]
    with (
        serving([*command, "--speculation", "off"]) as server,
        httpx.Client(base_url=server.client.url, timeout=600, trust_env=False) as http,
    ):
        for detail in ("low", "auto", "high"):
            asked, salts = asking(photo, detail), [f"{detail}{run}" for run in range(flags.runs)]
            new = [first_token(http, [asked], salt) for salt in salts]
            again = [first_token(http, [asked, *FOLLOW_UP], salt) for salt in salts]
            first, second = (statistics.median(s for s, _ in runs) for runs in (new, again))
            print(f"{detail}: {new[0][1]} tokens, {first:.2f} s, follow-up {second:.2f} s")
        print("A stream alone:", stream(http, 300))
        with ThreadPoolExecutor(1) as other:
            image = other.submit(first_token, http, [asking(photo, "high")], "beside")
            print("A stream beside an image:", stream(http, 300), f"(covered: {not image.done()})")


if __name__ == "__main__":
    main()
