"""The panel's pages for policies and for the review queue."""

from chatapp.policies.admin import queue, rules

__all__ = ["queue", "rules"]
