"""A kept data folder: what its maker and its readers agree on, and how a copy is made ready."""

import hashlib
import json
import sqlite3
import time
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

KEPT = Path(__file__).with_name("folders")
SECRET_KEY = "test-only-secret-key-that-protects-nothing-and-is-published"
TOTP = "TESTONLY" * 4
WORDS = 'A quokka\'s "café" 🦘\n100% \\ %s <b>'
CACHED_QUESTION = "How do I reset the router?"


def key_holder(app, name):
    return app.client(headers={"Authorization": f"Bearer test-only-{name}"})


def answer(client, path):
    response = client.get(path).raise_for_status()
    if path.endswith("/content"):
        return hashlib.sha256(response.content).hexdigest()
    return response.json()


@contextmanager
def database(data):
    with closing(sqlite3.connect(data / "hearth.sqlite3")) as connection, connection:
        yield connection


def _tables(connection):
    """Hearth's own, without the search index and SQLite's bookkeeping."""
    listed = connection.execute("PRAGMA main.table_list").fetchall()
    return [name for _, name, kind, *_ in listed if kind == "table" and "sqlite_" not in name]


def rows(data):
    with database(data) as connection:
        count = "SELECT COUNT(*) FROM {}"
        return {t: connection.execute(count.format(t)).fetchone()[0] for t in _tables(connection)}


def unpack(archive, place, engine_url):
    """A copy that was stopped a moment ago, or its links, sessions and cache would have expired."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(place)
    known = json.loads((place / "known.json").read_text())
    known["shift"] = shift = int(time.time()) - known["made_at"]
    with database(place / "data") as connection:
        for table in _tables(connection):
            for _, column, kind, *_ in connection.execute(f"PRAGMA table_info({table})").fetchall():
                if kind == "datetime":
                    later = f"datetime(substr({column}, 1, 19), '{shift} seconds')"
                    connection.execute(
                        f"UPDATE {table} SET {column} = {later} || substr({column}, 20)"
                    )
        connection.execute("UPDATE catalog_entry SET url = ? WHERE kind = 'foreign'", [engine_url])
    return known
