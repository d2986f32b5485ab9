"""Replies that follow a grammar: JSON and tool calls."""
