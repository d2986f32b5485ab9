from django.db import connection

from chatapp.base.commits import yielding_lock
from chatapp.base.jobs.registry import job

_MERGE = "INSERT INTO conversations_search (conversations_search, rank) VALUES ('merge', %s)"
_CAN_SHRINK = "SELECT auto_vacuum AND freelist_count FROM pragma_auto_vacuum, pragma_freelist_count"
_PAGES = 200  # merged in one transaction, so that replies never wait long for the write lock


@job("conversations.scrub", frees_room=True)
def scrub() -> None:
    """Clear deleted text from SQLite's search index and log, and give its room back.

    PostgreSQL has its vacuum.
    """
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        pages = -_PAGES  # negative begins a merge of everything, positive goes on with it
        while True:
            changes = connection.connection.total_changes
            with yielding_lock():
                cursor.execute(_MERGE, [pages])
            if connection.connection.total_changes - changes < 2:  # FTS5's sign of no work left
                break
            pages = _PAGES
        # Only a database that was made with `auto_vacuum` can shrink. Others use the pages again.
        while cursor.execute(_CAN_SHRINK).fetchone()[0]:
            with yielding_lock(), connection.wrap_database_errors:  # `execute` would free one page
                connection.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES})")
        busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise TimeoutError("A long read kept SQLite's log from being emptied.")
