"""Runs the comparison in a process of its own, and keeps what it finds with the packed weights.

Nothing here imports PyTorch, so a start that finds a verdict stays fast.
"""

import fcntl
import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

import hearth_kernels
from inference.backend import backend_for
from inference.models.decoder import Decoder
from inference.models.registry import is_proven
from inference.options import EngineOptions, UnwiredError
from inference.protocol import PROGRESS

logger = logging.getLogger(__name__)

RESULT = "result: "  # begins a line of the process's output
_LOG_SECONDS = 10
_PASSED_ON = ("threads", "quantization", "context", "kernels", "cpu_if_gpu_is_full")
_CHECKED_PACKAGES = ("gguf", "models", "transformers_backend", "verification")


class Result(BaseModel):
    subject: str
    outcome: Literal["agrees", "differs", "unchecked"]
    detail: str


class _Verdict(BaseModel):
    key: str
    results: list[Result]


def verified(
    options: EngineOptions, report: Callable[[str], None], *, sharded: bool = False
) -> EngineOptions:
    """The options to serve with, once a family that is not proven has been checked."""
    if options.model_impl != "auto":
        return options
    try:
        decoder = Decoder(options.model)
    except UnwiredError:
        return options
    path, proven = _path(options, decoder), is_proven(decoder.config)
    if proven and not path.exists():
        return options
    key = _key(options, decoder, sharded=sharded)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # engines that start together check once
            results = _kept(path, key)
            if results is None and not proven:
                logger.info(
                    "This family has not run on real weights before, so it is compared with "
                    "transformers. That can take minutes, and later starts skip it."
                )
                results = check(options, _also_logging(report), sharded=sharded)
                for result in results:
                    logger.info("%s: %s", result.subject, result.detail)
    except OSError as error:
        results = [Result(subject="Check", outcome="unchecked", detail=f"{error}.")]
    for result in results or ():
        if result.outcome == "differs":
            reason = f"{result.detail} --model-impl native would use the native kernels anyway."
            return replace(options, model_impl="transformers", notice=reason)
        if result.outcome == "unchecked":
            notice = (
                "This model could not be compared with transformers, so its replies may be wrong. "
                f"{result.detail} `hearth doctor --model` tries again."
            )
            logger.warning("UNCHECKED: %s", notice)
            return replace(options, notice=notice)
    return options


def check(
    options: EngineOptions, report: Callable[[str], None], *, sharded: bool = False
) -> list[Result]:
    """A sharded model may fit no one device, so only its wiring is checked."""
    task = {name: getattr(options, name) for name in _PASSED_ON}
    task |= {"model": str(options.model), "cache_dir": str(options.cache_dir), "sharded": sharded}
    command = [sys.executable, "-P", "-m", "inference.verification", json.dumps(task)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    results, pipe = [], subprocess.PIPE
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(
            command, env=environment, stdin=pipe, stdout=pipe, stderr=log, text=True
        ) as process:
            for line in process.stdout or ():
                if line.startswith(PROGRESS):
                    report(f"Comparing with transformers: {line.removeprefix(PROGRESS).strip()}.")
                elif line.startswith(RESULT):
                    results.append(Result.model_validate_json(line.removeprefix(RESULT)))
            process.wait()  # before its input is closed, which would end it
        if code := process.returncode:
            log.seek(0)
            last = log.read().strip().rpartition("\n")[2][-400:].rstrip(".")
            cause = f"signal {-code}, perhaps for want of memory" if code < 0 else last
            detail = f"The comparison ended with {cause}."
            results.append(Result(subject="Check", outcome="unchecked", detail=detail))
    if results and all(result.outcome != "unchecked" for result in results):
        _keep(options, results, sharded=sharded)
    return results or [Result(subject="Check", outcome="unchecked", detail="It gave no result.")]


def _also_logging(report: Callable[[str], None]) -> Callable[[str], None]:
    logged = time.monotonic()

    def tell(text: str) -> None:
        nonlocal logged
        report(text)
        if time.monotonic() - logged > _LOG_SECONDS:
            logger.info("%s", text)
            logged = time.monotonic()

    return tell


def _keep(options: EngineOptions, results: list[Result], *, sharded: bool) -> None:
    decoder = Decoder(options.model)
    path, key = _path(options, decoder), _key(options, decoder, sharded=sharded)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(_Verdict(key=key, results=results).model_dump_json())
        partial.replace(path)
    except OSError as error:
        logger.warning("The verdict cannot be kept, so the next start checks again: %s", error)


def _kept(path: Path, key: str) -> list[Result] | None:
    with suppress(OSError, ValueError):  # it is only a cache
        verdict = _Verdict.model_validate_json(path.read_bytes())
        if verdict.key == key:
            return verdict.results
    return None


def _path(options: EngineOptions, decoder: Decoder) -> Path:
    return (
        options.cache_dir / "weights" / f"{decoder.name}.{options.quantization or 'auto'}.verdict"
    )


def _key(options: EngineOptions, decoder: Decoder, *, sharded: bool) -> str:
    """Changes with the weights, the back end, and the code of either side."""
    backend = "" if sharded else backend_for(replace(options, threads=1), decoder.size).name
    facts = [decoder.fingerprint, decoder.config.ropes, backend, version("transformers")]
    digest = hashlib.sha256(repr(facts).encode())
    packages = [Path(__file__).parents[1] / name for name in _CHECKED_PACKAGES]
    for package in (*packages, *map(Path, hearth_kernels.__path__)):
        for file in sorted(path for path in package.rglob("*") if path.suffix in (".py", ".so")):
            digest.update(file.read_bytes())
    return digest.hexdigest()
