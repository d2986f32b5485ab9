"""The services' secrets, as files in a volume that only the stack's containers mount."""

import secrets
from pathlib import Path

from chatapp.base.disk import publish

_NAMES = ("postgres_password", "redis_password", "qdrant_key", "engine_key", "engine_admin_key")


def provide(folder: Path, *, postgres: str, redis: str) -> None:
    """A secret is never replaced: PostgreSQL takes its password only at its first start."""
    for name in _NAMES:
        if not (folder / name).exists():
            publish(folder / name, secrets.token_hex(32).encode())
    for_postgres = (folder / "postgres_password").read_text().strip()
    for_redis = (folder / "redis_password").read_text().strip()
    derived = {
        "database_url": f"postgresql://hearth:{for_postgres}@{postgres}/hearth",
        "redis_url": f"redis://:{for_redis}@{redis}/0",
        "redis.conf": f"requirepass {for_redis}\n",
    }
    for name, text in derived.items():
        publish(folder / name, text.encode())
