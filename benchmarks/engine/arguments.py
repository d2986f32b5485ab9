"""The command line."""

import argparse
import os
from pathlib import Path

from benchmarks.engine.peers import GGUF_TYPES
from benchmarks.engine.workloads import WORKLOADS

FIGURES = [*WORKLOADS, "pause", "reopen", "footprint", "grammar", "speculation"]
FIGURES_ON_DATA = {"mt-bench": "mt_bench", "perplexity": "text"}  # and the option with its path


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = build_parser()
    options = parser.parse_args(argv)
    lacking = {name for name, option in FIGURES_ON_DATA.items() if not getattr(options, option)}
    if options.only is None:
        options.only = [name for name in [*FIGURES, *FIGURES_ON_DATA] if name not in lacking]
    elif "speed" in options.only:
        options.only += WORKLOADS
    for name in lacking.intersection(options.only):
        parser.error(f"{name} needs --{FIGURES_ON_DATA[name].replace('_', '-')}")

    ggufs = {ours: getattr(options, theirs.lower()) for ours, theirs in GGUF_TYPES.items()}
    options.ggufs = {quantization: path for quantization, path in ggufs.items() if path}
    if bool(options.ggufs) != bool(options.llama_server):
        parser.error("--llama-server goes with at least one of --q8_0, --q4_0 and --f16")
    if options.peer_url and not options.peer_url.startswith(("http://", "https://")):
        parser.error("--peer-url starts with http:// or https://")
    options.scored = options.quantization  # for perplexity
    if options.quantization is None:
        options.quantization = [name for name in options.ggufs if name != "none"] or ["int8"]
        options.scored = ["none", *options.quantization]
    return options


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.engine",
        description="Measures the engine, beside a peer if one is named, and prints the tables.",
    )
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a hub name or a folder")
    add("--quantization", nargs="+", choices=GGUF_TYPES, help="default: as the GGUF files, or int8")
    add(
        "--only",
        nargs="+",
        choices=["speed", *FIGURES, *FIGURES_ON_DATA],
        metavar="FIGURE",
        help=f"any of {', '.join([*FIGURES, *FIGURES_ON_DATA])}; speed is the first five",
    )
    add("--rounds", type=positive, default=3, help="default: 3")
    add("--threads", type=positive, default=min(2, os.cpu_count() or 1), help="default: 2")
    add("--json", type=Path, help="add the raw results to this file")

    group = parser.add_argument_group("the peer")
    either = group.add_mutually_exclusive_group().add_argument
    either("--llama-server", type=existing, help="the program, with llama-perplexity beside it")
    either("--peer-url", help="a running OpenAI-compatible server; its key is read from PEER_KEY")
    add = group.add_argument
    add("--peer-model", help="the model's name at --peer-url; default: the first that it lists")
    for ours, theirs in GGUF_TYPES.items():
        add(f"--{theirs.lower()}", type=existing, metavar="GGUF", help=f"set against our {ours}")
    add("--flags", type=Path, help="keeps llama-server's best flags, so they are screened once")

    add = parser.add_argument_group("particular figures").add_argument
    add("--cache", type=Path, help="for footprint: a HEARTH_CACHE to use and keep; default: empty")
    add("--draft-model", help="for speculation and mt-bench")
    add("--streams", type=positive, nargs="+", default=[1, 4, 16], help="for them too: 1 4 16")
    add("--mt-bench", type=existing, metavar="JSONL", help="MT-Bench's question.jsonl")
    add("--text", type=existing, help="the text for perplexity")
    add("--chunks", type=positive, default=16, help="the most chunks of it to score: 16")
    return parser


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above zero")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text).absolute()
