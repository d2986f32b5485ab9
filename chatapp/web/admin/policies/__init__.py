"""The panel's pages for policies and for the review queue."""

from chatapp.web.admin.policies import queue, rules

__all__ = ["queue", "rules"]
