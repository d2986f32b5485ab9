"""The tests that use Django's test database, which the suite runs on SQLite, run again here."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.services import postgresql

HERE = Path(__file__).parent
# Backups have tests of their own on PostgreSQL, and these read SQLite's file.
ONLY_SQLITE = {HERE / "backups/test_making.py"}


def test_the_database_tests_pass_on_postgresql():
    modules = {path for path in HERE.rglob("test_*.py") if "mark.django_db" in path.read_text()}
    chosen = sorted(modules - ONLY_SQLITE - {Path(__file__)})
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    # The database goes with its server. Dropping it would first wait for idle connections.
    flags = ["-n0", "-q", "--reuse-db", "-m", "django_db"]
    with postgresql() as url:
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *flags, *chosen],
            env=inherited | {"TEST_DATABASE_URL": url},
            capture_output=True,
            text=True,
            check=False,
        )
    assert run.returncode == 0, run.stdout + run.stderr
