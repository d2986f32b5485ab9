"""The admin panel's pages. Importing a module adds its pages to the site in `web.panel`."""

from chatapp.web.admin import (
    accounts,
    answers,
    audit,
    knowledge,
    monitoring,
    plans,
    policies,
    tools,
)
from chatapp.web.admin.catalog import pages as catalog

__all__ = [
    "accounts",
    "answers",
    "audit",
    "catalog",
    "knowledge",
    "monitoring",
    "plans",
    "policies",
    "tools",
]
