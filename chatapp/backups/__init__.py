"""Backing an installation up, and restoring it on any database and in any later version."""
