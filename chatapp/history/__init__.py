"""Fits a conversation of any length into the context. docs/history.md tells how."""
