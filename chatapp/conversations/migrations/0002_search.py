"""The full-text index, which the database itself keeps in step with finished messages.

SQLite drops a table's triggers when a migration rebuilds it. A later migration that alters
Message must run SQLITE_TRIGGERS again; the search tests fail if it does not.
"""

from typing import Any

from django.db import migrations

_FINISHED = "status NOT IN ('queued', 'streaming')"

_ADD = f"""
    INSERT INTO conversations_searchentry (message_id, owner)
        SELECT NEW.id, owner_id FROM conversations_conversation
        WHERE id = NEW.conversation_id AND NEW.{_FINISHED};
    INSERT INTO conversations_search (rowid, owner, content)
        SELECT id, owner, NEW.content FROM conversations_searchentry WHERE message_id = NEW.id;
"""  # noqa: S608
_REMOVE = """
    INSERT INTO conversations_search (conversations_search, rowid, owner, content)
        SELECT 'delete', id, owner, OLD.content FROM conversations_searchentry WHERE message_id = OLD.id;
    DELETE FROM conversations_searchentry WHERE message_id = OLD.id;
"""

SQLITE_TRIGGERS = [
    f"CREATE TRIGGER IF NOT EXISTS search_insert AFTER INSERT ON conversations_message BEGIN {_ADD} END",
    f"CREATE TRIGGER IF NOT EXISTS search_delete AFTER DELETE ON conversations_message BEGIN {_REMOVE} END",
    f"""CREATE TRIGGER IF NOT EXISTS search_update AFTER UPDATE OF content, status ON conversations_message
        WHEN OLD.{_FINISHED} OR NEW.{_FINISHED} BEGIN {_REMOVE} {_ADD} END""",
]

_STATEMENTS = {
    "sqlite": [
        # FTS5 needs whole-number keys that VACUUM leaves alone, and messages have UUIDs.
        """CREATE TABLE conversations_searchentry (
            id INTEGER PRIMARY KEY, message_id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL)""",
        """CREATE VIRTUAL TABLE conversations_search USING fts5(
            owner, content, content='', tokenize='unicode61 remove_diacritics 2')""",
        *SQLITE_TRIGGERS,
    ],
    "postgresql": [
        # A tsvector holds at most 1 MB. Without punctuation, paths and addresses are plain words.
        """CREATE FUNCTION conversations_words(content text) RETURNS tsvector IMMUTABLE LANGUAGE sql
            RETURN to_tsvector('simple', regexp_replace(left(content, 100000), '[[:punct:]]+', ' ', 'g'))""",
        f"""CREATE INDEX message_search ON conversations_message
            USING gin (conversations_words(content)) WHERE {_FINISHED}""",
    ],
}


def create_index(_apps: Any, editor: Any) -> None:
    for statement in _STATEMENTS[editor.connection.vendor]:
        editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("conversations", "0001_initial")]
    operations = [migrations.RunPython(create_index)]
