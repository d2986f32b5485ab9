"""Keeps the tests away from the user's installation.

pytest loads this before any conftest, because pytest-django reads the settings that early.
"""

import atexit
import gc
import os
import shutil
import signal
import tempfile
from pathlib import Path

for name in [name for name in os.environ if name.startswith("HEARTH_")]:
    del os.environ[name]

# The tests that use Django's test database run on SQLite, or else on this PostgreSQL server.
if database_url := os.environ.pop("TEST_DATABASE_URL", None):
    os.environ["HEARTH_DATABASE_URL"] = database_url

data = tempfile.mkdtemp(prefix="hearth-test-")
atexit.register(shutil.rmtree, data, ignore_errors=True)
os.environ["HEARTH_DATA"] = data

# Packed weights outlive the run, since packing them again would slow every engine's start.
os.environ["HEARTH_CACHE"] = str(Path(__file__).parents[1] / "build" / "test-cache")

# PyTorch's threads would spin while they wait for one that another test has pushed off its core.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

# A shell's background job ignores Ctrl-C, and so would the servers that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Engines run on the CPU, where replies are exact, and Triton's kernels in its interpreter. Both
# are read on import. The tests that compile kernels or need a card start processes without them.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["TRITON_INTERPRET"] = "1"
os.environ["TRITON_CACHE_DIR"] = str(Path(os.environ["HEARTH_CACHE"], "triton"))

# As in Hearth's own processes. Importing and migrating otherwise spend a fifth of their time here.
gc.set_threshold(10_000)

os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
