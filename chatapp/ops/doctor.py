"""`hearth doctor`: checks settings, services, hardware and models, and says how to mend each."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import httpx
import redis
from huggingface_hub import is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from chatapp.base import config as settings
from chatapp.base.config import Config, ConfigError
from chatapp.ops import startup
from inference.client import EngineClient
from inference.protocol import PROGRESS, Finding
from retrieval import loading
from retrieval.embedder import DEFAULT_MODEL, model_for

_LOW_DISK_BYTES = 10**9
_TIMEOUT_SECONDS = 5
_PAGE = Path(__file__).parents[1] / "static" / "app"


def doctor(model: str | None = None) -> int:
    """Prints findings as they come. Returns the exit code: 1 if there is a fault."""
    counts = Counter[str]()
    for finding in _findings() if model is None else _compare(model):
        counts[finding.state] += 1
        head = f"{finding.state.upper() if finding.state != 'ok' else 'ok':8}{finding.subject}: "
        width = shutil.get_terminal_size((10**6, 0)).columns
        lines = textwrap.wrap(head + finding.detail, width, break_long_words=False)
        print("\n        ".join(lines), flush=True)
    problems = [
        f"{counts[state]} {state}{'s' * (counts[state] > 1)}"
        for state in ("fault", "warning")
        if counts[state]
    ]
    print(f"\nFound {' and '.join(problems)}." if problems else "\nAll is well.")
    return int(counts["fault"] > 0)


def _findings() -> Iterator[Finding]:
    for warning in settings.misspellings():
        yield Finding(subject="Settings", state="warning", detail=warning)
    sound, faults = _read_settings()
    yield from faults or [_ok("Settings", "All can be used.")]
    if not faults:
        yield from _check_storage(sound)
    if sound.redis_url:
        yield _check_redis(sound.redis_url)
    if sound.qdrant_url:
        yield _check_qdrant(sound.qdrant_url, sound.qdrant_key)
    if not _PAGE.is_dir():
        yield _fault("Front end", "It is not built. Start Hearth with ./run, or reinstall it.")
    yield _check_moderation()
    yield _check_helper("Embedding model", model_for(sound.embedder), "HEARTH_EMBEDDER")
    if sound.whisper_model:
        yield _check_helper("Speech model", sound.whisper_model, "HEARTH_WHISPER_MODEL")
    if sound.vision_model != "off" and not sound.engine_url:
        yield _check_helper("Vision model", sound.vision_model, "HEARTH_VISION_MODEL")
    if sound.engine_url:
        yield asyncio.run(_check_engine(sound.engine_url, sound.engine_key))
    else:
        yield from _check_machine(sound)


def _read_settings() -> tuple[Config, list[Finding]]:
    """One at a time, so that every wrong one is named, and the others can still be tried."""
    usable, faults = {}, []
    store = {name: value for name, value in os.environ.items() if name.startswith("HEARTH_S3_")}
    for name, value in sorted(os.environ.items()):
        try:
            settings.load(store if name in store else {name: value})  # those need each other
        except ConfigError as error:
            if (fault := _fault("Settings", str(error))) not in faults:
                faults.append(fault)
        else:
            usable[name] = value
    return settings.load(usable), faults


def _check_storage(config: Config) -> Iterator[Finding]:
    try:
        startup.start_django()
    except ConfigError as error:
        yield _fault("Start", str(error))
        return
    from chatapp.ops import schema

    free = shutil.disk_usage(config.data).free
    detail = f"{config.data}, with {free / 1e9:.1f} GB free."
    if free < _LOW_DISK_BYTES:
        detail += " Make room, or move it and set HEARTH_DATA."
        yield Finding(subject="Data folder", state="warning", detail=detail)
    else:
        yield _ok("Data folder", detail)
    try:
        schema.migrate()
    except ConfigError as error:
        remedy = "Check HEARTH_DATABASE_URL and that its server runs."
        if not config.database_url:
            remedy = "If the file is damaged, restore a backup."
        yield _fault("Database", f"{error} {remedy}")
    else:
        yield _ok("Database", "It answers, and its tables are up to date.")


def _check_redis(url: str) -> Finding:
    try:
        with redis.Redis.from_url(
            url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS
        ) as client:
            client.ping()
    except redis.RedisError as error:
        return _fault("Redis", f"{error} Start it, or correct HEARTH_REDIS_URL.")
    return _ok("Redis", "It answers.")


def _check_qdrant(url: str, key: str | None) -> Finding:
    try:
        answer = httpx.get(
            f"{url}/collections", headers={"api-key": key} if key else {}, timeout=_TIMEOUT_SECONDS
        )
    except httpx.HTTPError as error:
        return _fault("Qdrant", f"{error}. Start it, or correct HEARTH_QDRANT_URL.")
    if not answer.is_success:
        remedy = "Check HEARTH_QDRANT_URL and HEARTH_QDRANT_KEY."
        return _fault("Qdrant", f"It answers with status {answer.status_code}. {remedy}")
    return _ok("Qdrant", "It answers.")


def _check_moderation() -> Finding:
    """It needs this model whatever HEARTH_EMBEDDER says."""
    subject = "Moderation model"
    if not loading.is_missing(DEFAULT_MODEL):
        return _ok(subject, f"{DEFAULT_MODEL} is here.")
    detail = (
        f"{DEFAULT_MODEL} is not here yet. If it cannot be downloaded, the built-in classifier "
        f"refuses every message. {loading.how_to_get(DEFAULT_MODEL)}"
    )
    return Finding(
        subject=subject, state="fault" if is_offline_mode() else "warning", detail=detail
    )


def _check_helper(subject: str, model: str, setting: str) -> Finding:
    try:
        if not (is_here := Path(model).expanduser().exists()):
            validate_repo_id(model)
            is_here = isinstance(try_to_load_from_cache(model, "config.json"), str)
    except HFValidationError:
        return _fault(subject, f"{model} is not a folder or a name on the hub. Correct {setting}.")
    state = "is here" if is_here else "is not here yet, so its first use needs the network"
    return _ok(subject, f"{model} {state}.")


async def _check_engine(url: str, key: str | None) -> Finding:
    # As an external provider it is asked for its models, which also tries the key.
    async with EngineClient(url, key, external=True) as client:
        health = await client.health()
    if health.ready:
        return _ok("Engine", "It is ready. To check its hardware, run this on its machine.")
    remedy = "Start it, or correct HEARTH_ENGINE_URL and HEARTH_ENGINE_KEY."
    return _fault("Engine", f"{health.reason.rstrip('.')}. {remedy}")


def _check_machine(config: Config) -> Iterator[Finding]:
    return _ask_engine(config, *([f"--model={config.model}"] if config.model else []))


def _compare(model: str) -> Iterator[Finding]:
    sound, faults = _read_settings()
    yield from faults or _ask_engine(sound, f"--model={model}", "--compare")


def _ask_engine(config: Config, *arguments: str) -> Iterator[Finding]:
    command = [sys.executable, "-P", "-m", "inference.checkup", *arguments]
    command += [f"--threads={config.threads}"] if config.threads else []
    command += [f"--quantization={config.quantization}"] if config.quantization else []
    command.append(f"--tensor-parallel={config.tensor_parallel or 1}")
    command.append(f"--pipeline-parallel={config.pipeline_parallel or 1}")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process:
            for line in process.stdout or ():
                if line.startswith('{"subject"'):  # compilers print things too
                    _show_progress("")
                    yield Finding.model_validate_json(line)
                elif line.startswith(PROGRESS):
                    _show_progress(line.removeprefix(PROGRESS).strip())
        if process.returncode:
            log.seek(0)
            cause = f"Its check ended with code {process.returncode}: {log.read()[-500:]}"
            yield _fault("Engine", f"{cause} Update the GPU's driver, or reinstall Hearth.")


def _show_progress(text: str) -> None:
    """Over the last, or else on a line of its own."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        print(f"\r\x1b[K{text[: width - 1]}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def _ok(subject: str, detail: str) -> Finding:
    return Finding(subject=subject, state="ok", detail=detail)


def _fault(subject: str, detail: str) -> Finding:
    return Finding(subject=subject, state="fault", detail=detail)
