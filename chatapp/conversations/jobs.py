from django.db import connection

from chatapp.jobs.registry import job

_MERGE = "INSERT INTO conversations_search (conversations_search, rank) VALUES ('merge', %s)"
_PAGES = 200  # merged in one transaction, so that replies never wait long for the write lock


@job("conversations.scrub")
def scrub() -> None:
    """Clear deleted text from SQLite's search index and log. PostgreSQL has its vacuum."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        pages = -_PAGES  # negative begins a merge of everything, positive goes on with it
        while True:
            changes = connection.connection.total_changes
            cursor.execute(_MERGE, [pages])
            if connection.connection.total_changes - changes < 2:  # FTS5's sign of no work left
                break
            pages = _PAGES
        busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise TimeoutError("A long read kept SQLite's log from being emptied.")
