"""The app's own code without an installation."""

import os
import tempfile

import django


def set_up_django() -> None:
    with tempfile.TemporaryDirectory() as unused:
        os.environ |= {"HEARTH_DATA": unused, "DJANGO_SETTINGS_MODULE": "chatapp.settings"}
        django.setup()
