"""What every layer stands on: errors, settings, the database, live events, jobs and storage."""
