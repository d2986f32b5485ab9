"""What every process does before it touches Django."""

import gc
import os

from chatapp.base import config, datafolder

_YOUNG_OBJECTS = 10_000


def start_django() -> None:
    # At Python's 700, collecting is a sixth of a start, and a streamed word's objects grow old.
    gc.set_threshold(_YOUNG_OBJECTS)
    # anyio parses its own source as it loads, and so does transformers, on the embedder's thread.
    # Before Python 3.11.8, two threads that parse at once can fail with a SystemError.
    import anyio.abc  # noqa: F401
    import django

    datafolder.prepare(config.load().data)
    os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
    django.setup()
