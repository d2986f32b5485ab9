"""The panel's pages for monitoring. Importing a module adds its pages."""

from chatapp.web.admin.monitoring import alerts, dashboard, jobs, quality, training

__all__ = ["alerts", "dashboard", "jobs", "quality", "training"]
