"""The full-text index again, over the terms of `chatapp.conversations.words`.

A later migration that rebuilds Message on SQLite must run this file's SQLITE_TRIGGERS again.
"""

from typing import Any

from django.db import migrations

from chatapp.conversations import words

_FINISHED = "status NOT IN ('queued', 'streaming')"

_ADD = f"""
    INSERT INTO conversations_searchentry (message_id, owner)
        SELECT NEW.id, owner_id FROM conversations_conversation
        WHERE id = NEW.conversation_id AND NEW.{_FINISHED};
    INSERT INTO conversations_search (rowid, owner, content)
        SELECT id, owner, conversations_words(NEW.content) FROM conversations_searchentry
        WHERE message_id = NEW.id;
"""  # noqa: S608
_REMOVE = """
    INSERT INTO conversations_search (conversations_search, rowid, owner, content)
        SELECT 'delete', id, owner, conversations_words(OLD.content) FROM conversations_searchentry
        WHERE message_id = OLD.id;
    DELETE FROM conversations_searchentry WHERE message_id = OLD.id;
"""

SQLITE_TRIGGERS = [
    *(f"DROP TRIGGER IF EXISTS search_{event}" for event in ("insert", "delete", "update")),
    f"CREATE TRIGGER search_insert AFTER INSERT ON conversations_message BEGIN {_ADD} END",
    f"CREATE TRIGGER search_delete AFTER DELETE ON conversations_message BEGIN {_REMOVE} END",
    f"""CREATE TRIGGER search_update AFTER UPDATE OF content, status ON conversations_message
        WHEN OLD.{_FINISHED} OR NEW.{_FINISHED} BEGIN {_REMOVE} {_ADD} END""",
]

_SQLITE = [
    "DROP TABLE conversations_search",
    """CREATE VIRTUAL TABLE conversations_search USING fts5(
        owner, content, content='', tokenize='ascii', detail=column)""",
    """INSERT INTO conversations_search (rowid, owner, content)
        SELECT entry.id, owner, conversations_words(content) FROM conversations_searchentry entry
        JOIN conversations_message message ON message.id = entry.message_id""",
    *SQLITE_TRIGGERS,
]


def _postgresql(collation: str) -> list[str]:
    bare = f"regexp_replace(normalize(content, NFKD), '[{words.OPTIONAL}]+', '', 'g')"
    folded = f'lower(normalize({bare}, NFC) COLLATE "{collation}") COLLATE "C"'
    folded = f"translate({folded}, '{''.join(words.ALIKE)}', '{''.join(words.ALIKE.values())}')"
    for letter, spelt in words.SPELT_OUT.items():
        folded = f"replace({folded}, '{letter}', '{spelt}')"
    return [
        "DROP INDEX message_search",
        # A tsvector holds at most 1 MB. The cost keeps the planner from doing without the index.
        f"""CREATE OR REPLACE FUNCTION conversations_words(content text) RETURNS tsvector
            IMMUTABLE COST 10000 LANGUAGE plpgsql AS $$ BEGIN RETURN (
            SELECT array_to_tsvector(coalesce(array_agg(term), '{{}}')) FROM (
                SELECT term, sum(octet_length(term)) OVER (ORDER BY min(place), term) AS bytes
                FROM regexp_matches({folded}, '{words.RUN}', 'g') WITH ORDINALITY AS found(run, place),
                    LATERAL (
                        SELECT left(run[2], {words.LONGEST}) WHERE run[2] IS NOT NULL
                        UNION ALL
                        SELECT string_agg(letter, '') OVER (
                            ORDER BY at ROWS BETWEEN CURRENT ROW AND {words.WINDOW - 1} FOLLOWING)
                        FROM string_to_table(run[1], NULL) WITH ORDINALITY AS letters(letter, at)
                        WHERE run[1] IS NOT NULL
                    ) AS terms(term)
                GROUP BY term
            ) AS counted WHERE bytes < 1000000); END $$""",  # noqa: S608
        f"""CREATE INDEX message_search ON conversations_message
            USING gin (conversations_words(content)) WHERE {_FINISHED}""",
    ]


def index_again(_apps: Any, editor: Any) -> None:
    statements = _SQLITE
    if editor.connection.vendor == "postgresql":
        with editor.connection.cursor() as cursor:
            cursor.execute(
                "SELECT getdatabaseencoding(), min(collname) FROM pg_collation WHERE collname = 'und-x-icu'"
            )
            encoding, icu = cursor.fetchone()
        # ICU knows every script's capitals, whatever the locale. Only UTF-8 can be normalised.
        statements = _postgresql(icu or "default") if encoding == "UTF8" else []
    for statement in statements:
        editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("conversations", "0003_moderation")]
    operations = [migrations.RunPython(index_again)]
