"""What every process does before it touches Django."""

import os

from chatapp.base import config, datafolder


def start_django() -> None:
    # anyio parses its own source as it loads, and so does transformers, on the embedder's thread.
    # Before Python 3.11.8, two threads that parse at once can fail with a SystemError.
    import anyio.abc  # noqa: F401
    import django

    datafolder.prepare(config.load().data)
    os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
    django.setup()
