"""One `hearth up` for each data folder, since its search index belongs to one process."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from chatapp.base import datafolder
from chatapp.base.config import Config, ConfigError


@contextmanager
def lock(config: Config) -> Iterator[None]:
    """The system releases it when the process ends, however it does."""
    datafolder.prepare(config.data)
    can_share = config.qdrant_url and config.redis_url
    try:
        file = (config.data / "up.lock").open("a")
    except OSError as error:
        raise ConfigError(f"{error.filename} cannot be written: {error.strerror}.") from error
    with file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if can_share else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(
                f"Another Hearth is already running on the data folder {config.data}. "
                "Stop it, or set HEARTH_DATA to another folder."
            ) from None
        yield
