"""Conversations in and out: imports from other chat apps, and exports."""
