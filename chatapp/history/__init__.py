"""Fits a conversation of any length into the context. docs/chat/history.md tells how."""
