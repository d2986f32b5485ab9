"""Marks that choose a test's installation: SQLite and threads, or PostgreSQL, Redis and Celery."""

import pytest

on_both = pytest.mark.parametrize("stack", ["embedded", "services"], indirect=True)
on_services = pytest.mark.parametrize("stack", ["services"], indirect=True)
