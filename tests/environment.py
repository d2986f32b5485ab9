"""Keeps the tests away from the user's installation.

pytest loads this before any conftest, because pytest-django reads the settings that early.
"""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

for name in [name for name in os.environ if name.startswith("HEARTH_")]:
    del os.environ[name]

data = tempfile.mkdtemp(prefix="hearth-test-")
atexit.register(shutil.rmtree, data, ignore_errors=True)
os.environ["HEARTH_DATA"] = data

# Packed weights outlive the run, since packing them again would slow every engine's start.
os.environ["HEARTH_CACHE"] = str(Path(__file__).parents[1] / "build" / "test-cache")

os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
