"""Background work, as leased rows that a thread or a Celery worker runs."""
