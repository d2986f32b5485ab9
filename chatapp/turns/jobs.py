"""Where the job registry finds this app's jobs."""

from chatapp.turns.titles import write_title

__all__ = ["write_title"]
