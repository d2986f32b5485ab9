"""The HEARTH_* environment variables, parsed strictly. See docs/operate/configuration.md."""

import difflib
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PREFIX = "HEARTH_"
MIN_CONTEXT = 256
# Not a setting: with it, `hearth up` has its web process serve HTTPS with that certificate and key.
SERVED_PEM = "_HEARTH_SERVED_PEM"
# By the engine.
_READ_ELSEWHERE = {"HEARTH_CACHE", "HEARTH_GPU_RESERVE_MB", "HEARTH_KERNELS", "HEARTH_MODEL_IMPL"}
_READ_ELSEWHERE |= {"HEARTH_HOSTNAME", "HEARTH_HTTPS_PORT"}  # by docker-compose.yml


class ConfigError(Exception):
    """A setting cannot be used. The message names it and says what would do."""


def _default_data() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support" / "hearth"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "hearth"


def _folder(value: str) -> Path:
    path = Path(value).expanduser().resolve()
    if path.exists() and not path.is_dir():
        raise ValueError(f"a folder, but {path} is a file")
    return path


def _whole_number(minimum: int) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", value) or int(value) < minimum:
            raise ValueError(f"a whole number of at least {minimum}, not {value!r}")
        return int(value)

    return parse


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if value.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}, not {value!r}")
        return value.lower()

    return parse


def _url(*schemes: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        # The value may hold a password, so the error does not repeat it.
        expected = f"an address that starts with {' or '.join(f'{s}://' for s in schemes)}"
        try:
            parts = urlsplit(value)
            _ = parts.port
        except ValueError:
            raise ValueError(f"{expected} and has a valid host and port") from None
        if parts.scheme not in schemes or (parts.scheme.startswith("http") and not parts.hostname):
            raise ValueError(expected)
        return value.rstrip("/")

    return parse


def _origin(value: str) -> str:
    parts = urlsplit(_url("http", "https")(value))
    if parts.path or parts.query or parts.username:
        raise ValueError("only a scheme and host, such as https://chat.example.com")
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def _bucket(value: str) -> str:
    parts = urlsplit(address := _url("http", "https")(value))
    if not parts.path or parts.query or parts.username:
        raise ValueError("a store's address and a bucket, such as https://s3.example.com/hearth")
    return address


def _base_path(value: str) -> str:
    segments = [segment for segment in value.split("/") if segment]
    if not all(re.fullmatch(r"[\w~-][\w.~-]*", segment, re.ASCII) for segment in segments):
        raise ValueError(f"a path such as /chat, not {value!r}")
    return "".join(f"/{segment}" for segment in segments)


def _list(value: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, value.split(","))))


def _setting(parse: Callable[[str], object], default: object = None) -> Any:
    return field(default=default, metadata={"parse": parse})


@dataclass(frozen=True, repr=False)
class Config:
    """One field for each variable: `base_path` is HEARTH_BASE_PATH. An empty one is unset."""

    data: Path = field(default_factory=_default_data, metadata={"parse": _folder})
    model: str | None = _setting(str)
    vision_model: str = _setting(str, "HuggingFaceTB/SmolVLM-256M-Instruct")
    judge: str | None = _setting(str)
    context: int | None = _setting(_whole_number(MIN_CONTEXT))
    threads: int | None = _setting(_whole_number(1))
    quantization: str | None = _setting(_one_of("none", "int8", "int4"))
    whisper_model: str | None = _setting(str)
    voices: tuple[str, ...] = _setting(_list, ())
    tensor_parallel: int | None = _setting(_whole_number(1))
    pipeline_parallel: int | None = _setting(_whole_number(1))
    database_url: str | None = _setting(_url("postgres", "postgresql", "sqlite"))
    redis_url: str | None = _setting(_url("redis", "rediss"))
    qdrant_url: str | None = _setting(_url("http", "https"))
    qdrant_key: str | None = _setting(str)
    s3_url: str | None = _setting(_bucket)
    s3_key_id: str | None = _setting(str)
    s3_secret: str | None = _setting(str)
    s3_region: str = _setting(str, "us-east-1")
    backup_hours: int = _setting(_whole_number(0), 0)
    backup_keep: int = _setting(_whole_number(1), 7)
    backup_folder: Path | None = field(default=None, metadata={"parse": _folder})
    embedder: str | None = _setting(str)
    reranker: str | None = _setting(str)
    citation_model: str | None = _setting(str)
    engine_url: str | None = _setting(_url("http", "https"))
    engine_key: str | None = _setting(str)
    engine_admin_key: str | None = _setting(str)
    origin: str | None = _setting(_origin)
    base_path: str = _setting(_base_path, "")
    secret_key: str | None = _setting(str)
    log_level: str = _setting(_one_of("debug", "info", "warning", "error"), "warning")
    log_format: str | None = _setting(_one_of("text", "json"))


def load(environment: Mapping[str, str] = os.environ) -> Config:
    values: dict[str, Any] = {}
    for setting in fields(Config):
        name = PREFIX + setting.name.upper()
        if value := environment.get(name, "").strip() or _from_file(name, environment):
            try:
                values[setting.name] = setting.metadata["parse"](value)
            except ValueError as expected:
                raise ConfigError(f"{name} must be {expected}.") from None
    if "s3_url" in values and not {"s3_key_id", "s3_secret"} <= values.keys():
        raise ConfigError("HEARTH_S3_URL needs HEARTH_S3_KEY_ID and HEARTH_S3_SECRET.")
    return Config(**values)


def _from_file(name: str, environment: Mapping[str, str]) -> str:
    """NAME_FILE keeps a secret out of the environment, which `docker inspect` shows."""
    if not (path := environment.get(f"{name}_FILE", "").strip()):
        return ""
    try:
        return Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"{name}_FILE must name a text file that can be read: {error}") from None


def misspellings(environment: Mapping[str, str] = os.environ) -> list[str]:
    """A warning for each unknown variable. Not errors: Kubernetes sets HEARTH_PORT and the like."""
    ours = {PREFIX + setting.name.upper() for setting in fields(Config)}
    known = ours | _READ_ELSEWHERE
    return [
        f"{name} is not a setting and is ignored."
        + "".join(
            f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, 1, 0.8)
        )
        for name in sorted(environment)
        if name.startswith(PREFIX) and name not in known and name.removesuffix("_FILE") not in ours
    ]
