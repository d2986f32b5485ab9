"""What the engine's Python and HTTP cost, timed on a model with next to no weights."""

import json
import shutil
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from benchmarks.capacity.load import SAMPLING
from benchmarks.engine.bench import Bench
from benchmarks.engine.client import Client, concurrently, whole_time

_WIDTH, _TOKENS, _STREAMS = 64, 200, 16


def measure(bench: Bench, tokenizer_folder: Path) -> dict[str, float]:
    """The constants of inference/capacity/costs.py."""
    prompts = bench.prompts()

    def seconds(client: Client, streams: int, tokens: int) -> float:
        def trial() -> float:
            chats = [prompts.long_chat(64) for _ in range(streams)]
            replies = concurrently(
                lambda m: client.chat(m, tokens, None, **SAMPLING), chats, streams
            )
            return whole_time(replies)

        return statistics.median(trial() for _ in range(5))

    with tempfile.TemporaryDirectory() as name:
        _write_model(Path(name), tokenizer_folder, bench.tokenizer.get_vocab_size())
        with replace(bench, model=name).start(HEARTH_CACHE=name) as server:
            message = seconds(server.client, 1, 1)
            alone = (seconds(server.client, 1, _TOKENS) - message) / _TOKENS
            together = (seconds(server.client, _STREAMS, _TOKENS) - _STREAMS * message) / _TOKENS
    token = (together - alone) / (_STREAMS - 1)
    return {"STEP_SECONDS": alone - token, "TOKEN_SECONDS": token, "MESSAGE_SECONDS": message}


def _write_model(folder: Path, tokenizer_folder: Path, vocabulary: int) -> None:
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(tokenizer_folder / name, folder)
    sizes = {"vocab_size": vocabulary, "hidden_size": _WIDTH, "intermediate_size": _WIDTH}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 1}
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"} | sizes | counts))
    layer = "model.layers.0"
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(("model.embed_tokens", "lm_head"), (vocabulary, _WIDTH)),
        **{f"{layer}.self_attn.{part}_proj": (_WIDTH, _WIDTH) for part in "qkvo"},
        **{f"{layer}.mlp.{part}_proj": (_WIDTH, _WIDTH) for part in ("gate", "up", "down")},
        **{f"{layer}.{part}_layernorm": (_WIDTH,) for part in ("input", "post_attention")},
        "model.norm": (_WIDTH,),
    }
    chance = np.random.default_rng(0)
    weights = {f"{n}.weight": chance.standard_normal(s, np.float32) for n, s in shapes.items()}
    save_file(weights, folder / "model.safetensors")
