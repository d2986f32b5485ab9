"""Where the job registry finds this app's jobs."""

from chatapp.turns.citing import attach
from chatapp.turns.titles import write_title

__all__ = ["attach", "write_title"]
