"""What every process does before it touches Django."""

import os

from chatapp import config, datafolder


def start_django() -> None:
    import django

    datafolder.prepare(config.load().data)
    os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
    django.setup()
